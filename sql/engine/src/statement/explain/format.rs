//! A described plan in each of EXPLAIN's formats.

use pgsub_types::json::write_string;

/// One operator.
#[derive(Default)]
pub(super) struct Node {
    /// Its line in the text format, and the line above that which names a subplan.
    pub title: String,
    pub label: Option<String>,
    /// What the title says, for the other formats.
    pub summary: Fields,
    pub details: Fields,
    pub children: Vec<Node>,
}

pub(super) type Fields = Vec<(&'static str, Field)>;

pub(super) enum Field {
    Text(String),
    /// A number or a boolean.
    Bare(String),
    List(Vec<String>),
    Plan(Box<Node>),
    Plans(Vec<Node>),
}

impl Node {
    fn into_fields(mut self) -> Fields {
        self.summary.append(&mut self.details);
        self.summary.extend((!self.children.is_empty()).then_some(("Plans", Field::Plans(self.children))));
        self.summary
    }

    pub fn write_text(&self, indent: Option<usize>, lines: &mut Vec<String>) {
        let mut at = indent.unwrap_or(0);
        if let Some(label) = &self.label {
            lines.push(format!("{:at$}{label}", ""));
            at += 2;
        }
        lines.push(format!("{:at$}{}{}", "", if indent.is_some() { "->  " } else { "" }, self.title));
        at += if indent.is_some() { 6 } else { 2 };
        for (name, field) in &self.details {
            match field {
                Field::Text(text) | Field::Bare(text) => lines.push(format!("{:at$}{name}: {text}", "")),
                Field::List(items) => lines.push(format!("{:at$}{name}: {}", "", items.join(", "))),
                Field::Plan(_) | Field::Plans(_) => {}
            }
        }
        self.children.iter().for_each(|child| child.write_text(Some(at), lines));
    }
}

fn quoted(text: &str) -> String {
    let mut out = Vec::new();
    write_string(text.as_bytes(), &mut out);
    String::from_utf8_lossy(&out).into()
}

pub(super) fn json(fields: Fields) -> String {
    fn object(fields: Fields, at: usize) -> String {
        let inner = at + 2;
        let members = fields.into_iter().map(|(name, field)| {
            let value = match field {
                Field::Text(text) => quoted(&text),
                Field::Bare(text) => text,
                Field::List(items) => {
                    format!("[{}]", items.iter().map(|item| quoted(item)).collect::<Vec<_>>().join(", "))
                }
                Field::Plan(node) => object(node.into_fields(), inner),
                Field::Plans(nodes) => array(nodes.into_iter().map(Node::into_fields).collect(), inner),
            };
            format!("{:inner$}\"{name}\": {value}", "")
        });
        format!("{{\n{}\n{:at$}}}", members.collect::<Vec<_>>().join(",\n"), "")
    }
    fn array(objects: Vec<Fields>, at: usize) -> String {
        let objects = objects.into_iter().map(|fields| format!("{:at$}  {}", "", object(fields, at + 2)));
        format!("[\n{}\n{:at$}]", objects.collect::<Vec<_>>().join(",\n"), "")
    }
    array(vec![fields], 0)
}

pub(super) fn yaml(fields: Fields) -> String {
    fn mapping(fields: Fields, at: usize) -> String {
        let line = format!("\n{:at$}", "");
        let members = fields.into_iter().map(|(name, field)| match field {
            Field::Text(text) => format!("{name}: {}", quoted(&text)),
            Field::Bare(text) => format!("{name}: {text}"),
            Field::List(items) => {
                items.iter().fold(format!("{name}: "), |text, item| format!("{text}{line}  - {}", quoted(item)))
            }
            Field::Plan(node) => format!("{name}: {line}  {}", mapping(node.into_fields(), at + 2)),
            Field::Plans(nodes) => nodes.into_iter().fold(format!("{name}: "), |text, node| {
                format!("{text}{line}  - {}", mapping(node.into_fields(), at + 4))
            }),
        });
        members.collect::<Vec<_>>().join(&line)
    }
    format!("- {}", mapping(fields, 2))
}

pub(super) fn xml(fields: Fields) -> String {
    fn element(name: &str, field: Field, at: usize) -> String {
        let nested = |children: Fields| {
            let lines: String = children.into_iter().map(|(name, field)| element(name, field, at + 2)).collect();
            format!("\n{lines}{:at$}", "")
        };
        let content = match field {
            Field::Text(text) | Field::Bare(text) => {
                text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
            }
            Field::List(items) => nested(items.into_iter().map(|item| ("Item", Field::Text(item))).collect()),
            Field::Plan(node) => nested(node.into_fields()),
            Field::Plans(nodes) => nested(nodes.into_iter().map(|node| ("Plan", Field::Plan(node.into()))).collect()),
        };
        let name = name.replace(' ', "-");
        format!("{:at$}<{name}>{content}</{name}>\n", "")
    }
    let query = element("Query", Field::Plan(Node { summary: fields, ..Node::default() }.into()), 2);
    format!("<explain xmlns=\"http://www.postgresql.org/2009/explain\">\n{query}</explain>")
}
