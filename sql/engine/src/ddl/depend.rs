//! What depends on what, down to single columns and constraints. DROP and `pg_depend` rest on this.

use pgsub_catalog::{
    AccessoryKind, Catalog, ColumnId, Constraint, ConstraintKind, Details, Index, KeyPart, KeySource, Names, Object,
    Relation, RelationKind, RoutineKind, SearchPath, Sql, TypeDefinition, Use,
};
use pgsub_types::Oid;

use super::Editor;

/// Something that can be dropped on its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Item {
    Object(Oid),
    Column(Oid, ColumnId),
    Default(Oid, ColumnId),
    Index(Oid),
    Constraint(Oid),
    Trigger(Oid),
    Policy(Oid),
    Rule(Oid),
    /// A table's place in a publication.
    Published(Oid),
}

impl Item {
    /// Its own OID, or its table's.
    pub fn oid(self) -> Oid {
        match self {
            Self::Object(oid)
            | Self::Index(oid)
            | Self::Constraint(oid)
            | Self::Trigger(oid)
            | Self::Policy(oid)
            | Self::Rule(oid)
            | Self::Published(oid) => oid,
            Self::Column(table, _) | Self::Default(table, _) => table,
        }
    }
}

/// A part of an object, with what it needs.
pub(crate) struct Piece {
    pub item: Item,
    /// Dropping one of these takes CASCADE.
    pub needs: Vec<Use>,
    /// Dropping one of these drops the piece without a word.
    pub belongs_to: Vec<Use>,
}

impl Piece {
    fn new(item: Item) -> Self {
        Self { item, needs: Vec::new(), belongs_to: Vec::new() }
    }

    fn needing(mut self, oids: impl IntoIterator<Item = Oid>) -> Self {
        self.needs.extend(oids.into_iter().map(Use::Object));
        self
    }

    fn running<'a>(mut self, sql: impl IntoIterator<Item = &'a Sql>) -> Self {
        self.needs.extend(sql.into_iter().flat_map(|sql| &sql.uses));
        self
    }

    fn needing_columns(mut self, table: Oid, columns: &[ColumnId]) -> Self {
        self.needs.extend(columns.iter().map(|&column| Use::Column(table, column)));
        self
    }

    /// The columns of `table` that it needs so far are ones that it goes with.
    fn within(mut self, table: Oid) -> Self {
        self.belongs_to.extend(self.needs.extract_if(.., |used| used.object() == table));
        self
    }

    fn part_of(mut self, oids: impl IntoIterator<Item = Oid>) -> Self {
        self.belongs_to.extend(oids.into_iter().map(Use::Object));
        self
    }

    fn keyed_by(mut self, table: Oid, parts: &[KeyPart]) -> Self {
        for part in parts {
            match &part.source {
                KeySource::Column(column) => self.needs.push(Use::Column(table, *column)),
                KeySource::Expression(sql) => self.needs.extend(&sql.uses),
            }
        }
        self
    }

    fn indexing(self, table: Oid, index: &Index) -> Self {
        self.keyed_by(table, &index.parts)
            .needing_columns(table, &index.include)
            .running(&index.predicate)
            .within(table)
    }
}

pub(crate) fn pieces(object: &Object) -> Vec<Piece> {
    let whole = Piece::new(Item::Object(object.oid())).needing([object.schema()]);
    match object {
        Object::Relation(relation) => relation_pieces(whole, relation),
        Object::Type(ty) if let TypeDefinition::Multirange(range) = ty.definition => vec![whole.part_of([range])],
        Object::Type(ty) if let TypeDefinition::Base { input, output, .. } = ty.definition => {
            vec![whole.needing([input, output])]
        }
        Object::Type(ty) => {
            let default = ty.as_domain().and_then(|domain| domain.default.as_ref());
            let checks = object.constraints().iter().map(|it| Piece::new(Item::Constraint(it.oid)).running(it.check()));
            [whole.needing(object.component_types()).running(default)].into_iter().chain(checks).collect()
        }
        Object::Routine(routine) => {
            let types = routine.parameters.iter().map(|parameter| parameter.type_oid).chain([routine.return_type]);
            let mut whole = whole.needing(types).running(object.sql());
            if let RoutineKind::Aggregate(aggregate) = &routine.kind {
                whole = whole.needing([aggregate.transition, aggregate.state_type]).needing(aggregate.finish);
            }
            vec![whole]
        }
        Object::Accessory(it) if it.kind == AccessoryKind::Statistics => {
            let table = if let Details::Statistics(statistics) = &it.details { statistics.table } else { 0 };
            vec![
                whole
                    .keyed_by(table, it.keys())
                    .within(table)
                    .part_of(it.types.iter().copied().filter(|_| it.keys().iter().all(|key| key.column().is_none()))),
            ]
        }
        Object::Accessory(it) => {
            vec![whole.needing(it.types.iter().copied()).needing(it.function).needing(it.dictionaries())]
        }
        _ => vec![whole],
    }
}

fn relation_pieces(whole: Piece, relation: &Relation) -> Vec<Piece> {
    let (oid, parents) = (relation.oid, relation.parents.iter().copied());
    let mut whole = if relation.is_partition() { whole.part_of(parents) } else { whole.needing(parents) };
    whole = whole.running(&relation.query).keyed_by(oid, relation.partition_key.as_ref().map_or(&[], |key| &key.parts));
    whole =
        whole.needing(relation.of_type).needing(relation.partition_key.iter().flat_map(|key| key.hash_classes.clone()));
    let owner = relation.sequence.as_ref().and_then(|sequence| sequence.owned_by);
    whole.belongs_to.extend(owner.map(|(table, column)| Use::Column(table, column)));
    if relation.query.is_some() {
        whole = whole.needing(relation.columns.iter().map(|column| column.ty.oid()));
    }
    let mut pieces = vec![whole];
    for column in relation.columns.iter().filter(|_| relation.query.is_none()) {
        let generated = column.generated.as_ref().map(|generated| &generated.expression);
        pieces.push(
            Piece::new(Item::Column(oid, column.id)).needing([column.ty.oid(), column.collation]).running(generated),
        );
    }
    for column in relation.columns.iter().filter(|column| column.default.is_some()) {
        let default = Piece::new(Item::Default(oid, column.id)).needing_columns(oid, &[column.id]);
        pieces.push(default.running(&column.default).within(oid));
    }
    for index in &relation.indexes {
        let constraint = relation.constraint_of_index(index.oid).map(|constraint| constraint.oid);
        pieces.push(Piece::new(Item::Index(index.oid)).indexing(oid, index).part_of(constraint).part_of(index.parent));
    }
    pieces.extend(relation.constraints.iter().map(|constraint| constraint_piece(relation, constraint)));
    for trigger in &relation.triggers {
        let piece = Piece::new(Item::Trigger(trigger.oid)).needing([trigger.function]).running(&trigger.when);
        pieces.push(piece.needing_columns(oid, &trigger.update_columns).part_of(trigger.parent));
    }
    for policy in &relation.policies {
        pieces.push(Piece::new(Item::Policy(policy.oid)).running(&policy.using).running(&policy.with_check));
    }
    for rule in &relation.rules {
        pieces.push(Piece::new(Item::Rule(rule.oid)).running(&rule.condition).running(&rule.actions));
    }
    for published in &relation.publications {
        let piece =
            Piece::new(Item::Published(published.oid)).running(&published.filter).part_of([published.publication]);
        pieces.push(piece.needing_columns(oid, published.columns.as_deref().unwrap_or_default()));
    }
    pieces
}

fn constraint_piece(table: &Relation, constraint: &Constraint) -> Piece {
    let piece = Piece::new(Item::Constraint(constraint.oid)).part_of(constraint.parent);
    match (&constraint.kind, constraint.index().and_then(|index| table.index(index))) {
        (_, Some(index)) => piece.indexing(table.oid, index),
        (ConstraintKind::NotNull { column }, _) => piece.needing_columns(table.oid, &[*column]).within(table.oid),
        (ConstraintKind::ForeignKey(key), _) => {
            let piece = piece.needing_columns(table.oid, &key.columns).within(table.oid);
            piece.needing_columns(key.referenced_table, &key.referenced_columns).needing([key.referenced_index])
        }
        _ => piece.running(constraint.check()).within(table.oid),
    }
}

/// The items that depend directly on `item`, each with whether it merely belongs to it.
pub(super) fn dependents(catalog: &Catalog, item: Item) -> Vec<(Item, bool)> {
    let Some(container) = catalog.container(item.oid()) else { return Vec::new() };
    let is_item = |used: &Use| match (item, *used) {
        (Item::Object(oid), used) => catalog.container(used.object()).is_some_and(|it| it.oid() == oid),
        (Item::Column(table, column), used) => used == Use::Column(table, column),
        (Item::Default(..), _) => false,
        (_, used) => used == Use::Object(item.oid()),
    };
    let own = (!matches!(item, Item::Object(_))).then_some(container);
    let candidates = own.into_iter().chain(catalog.dependents(container.oid())).flat_map(pieces);
    let mut found = Vec::new();
    for piece in candidates.filter(|piece| piece.item != item) {
        let belongs = piece.belongs_to.iter().any(is_item);
        if belongs || piece.needs.iter().any(is_item) {
            found.push((piece.item, belongs));
        }
    }
    found
}

impl Editor {
    /// The item as PostgreSQL's messages name it.
    pub(super) fn describe(&self, item: Item) -> String {
        describe(&self.catalog(), &self.path(), item)
    }
}

pub(crate) fn describe(catalog: &Catalog, path: &SearchPath, item: Item) -> String {
    let Some(object) = catalog.container(item.oid()) else { return format!("object {}", item.oid()) };
    let names = Names { catalog, path };
    let whole = match object {
        Object::Database(_) => format!("database {}", object.name()),
        Object::Role(_) => format!("role {}", object.name()),
        Object::Schema(_) => format!("schema {}", object.name()),
        Object::Subscription(_) => format!("subscription {}", object.name()),
        Object::Publication(_) => format!("publication {}", object.name()),
        Object::Accessory(it) => {
            let types: Vec<String> = it.types.iter().map(|&oid| names.type_name(oid, None)).collect();
            match it.kind {
                AccessoryKind::Statistics | AccessoryKind::Dictionary | AccessoryKind::Configuration => {
                    format!("{} {}", it.kind.noun(), it.name)
                }
                AccessoryKind::Operator => {
                    let is_visible = path.searched().any(|schema| schema == it.schema);
                    let schema =
                        if is_visible { String::new() } else { format!("{}.", catalog.schema_name(it.schema)) };
                    format!("operator {schema}{}({})", it.name, types.join(","))
                }
                AccessoryKind::Cast { .. } => format!("cast from {}", types.join(" to ")),
                AccessoryKind::HashClass => format!("operator class {} for access method hash", it.name),
            }
        }
        Object::Collation(_) => format!("collation {}", names.collation(object.oid())),
        Object::Type(_) => format!("type {}", names.type_name(object.oid(), None)),
        Object::Routine(routine) => format!("function {}", names.signature(routine)),
        Object::Relation(it) if it.kind == RelationKind::Composite && item == Item::Object(it.oid) => {
            format!("type {}", names.class(it.oid))
        }
        Object::Relation(relation) => format!("{} {}", relation.kind.noun(), names.class(relation.oid)),
    };
    let table = catalog.relation(object.oid());
    let column = |id| table.and_then(|table| table.column(id)).map_or("", |column| &column.name);
    let (noun, name) = match item {
        Item::Object(_) => return whole,
        Item::Column(_, id) => return format!("column {} of {whole}", column(id)),
        Item::Default(_, id) => return format!("default value for column {} of {whole}", column(id)),
        Item::Index(oid) => return format!("index {}", names.class(oid)),
        Item::Constraint(oid) => ("constraint", catalog.constraint(oid).map(|(_, constraint)| &constraint.name)),
        Item::Trigger(oid) => {
            ("trigger", table.and_then(|it| it.triggers.iter().find(|it| it.oid == oid)).map(|it| &it.name))
        }
        Item::Published(oid) => {
            let published = table.and_then(|it| it.publications.iter().find(|it| it.oid == oid));
            let publication = published.and_then(|it| catalog.publication(it.publication));
            return format!("publication of {whole} in publication {}", publication.map_or("", |it| &it.name));
        }
        Item::Rule(oid) => ("rule", table.and_then(|it| it.rules.iter().find(|it| it.oid == oid)).map(|it| &it.name)),
        Item::Policy(oid) => {
            ("policy", table.and_then(|it| it.policies.iter().find(|it| it.oid == oid)).map(|it| &it.name))
        }
    };
    let name = name.map_or("", String::as_str);
    if table.is_some() { format!("{noun} {name} on {whole}") } else { format!("{noun} {name}") }
}
