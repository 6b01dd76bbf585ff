//! CREATE and ALTER of text search dictionaries and configurations.

use std::sync::Arc;

use pgsub_catalog::{Accessory, AccessoryKind, Details, Mapping, Object, oids};
use pgsub_functions::TOKEN_TYPES;
use pgsub_planner::parse::ast::QualifiedName;
use pgsub_planner::parse::ddl::{ObjectKind, ObjectName, TextSearchAction, TextSearchOption};
use pgsub_storage::LockMode;
use pgsub_types::text_search::Dictionary;
use pgsub_types::{Error, Oid, Result, bail, error};

use super::Editor;

/// The numbers of the named token types, each once.
fn token_types(names: &[String]) -> Result<Vec<u8>> {
    let number = |name: &String| {
        let found = (1..).zip(TOKEN_TYPES).find(|(_, (alias, _))| alias == name).map(|(number, _)| number);
        found.ok_or_else(|| error!(INVALID_PARAMETER_VALUE, "token type \"{name}\" does not exist"))
    };
    let numbers = names.iter().map(number).collect::<Result<std::collections::BTreeSet<_>>>()?;
    Ok(numbers.into_iter().collect())
}

fn new_dictionary(given: &[TextSearchOption]) -> Result<Details> {
    let (templates, options): (Vec<_>, Vec<_>) = given.iter().partition(|(name, _)| name == "template");
    let Some((_, Some(template))) = templates.last() else {
        bail!(INVALID_OBJECT_DEFINITION, "text search template is required");
    };
    let options: Vec<_> = options
        .into_iter()
        .map(|(name, value)| (name.clone(), value.as_ref().map_or("true".into(), |value| value.name.clone())))
        .collect();
    Dictionary::new(&template.name, &options)?;
    Ok(Details::Dictionary { template: template.name.clone(), options })
}

impl Editor {
    fn text_search_object(&self, kind: AccessoryKind, name: &QualifiedName) -> Result<Oid> {
        self.path().text_search_object(&self.catalog(), kind, name.schema.as_deref(), &name.name)
    }

    /// One that a user has made.
    pub(super) fn find_text_search_object(&self, object: &ObjectName) -> Result<Oid> {
        let oid = self.text_search_object(accessory_kind(object), &object.name)?;
        if oid < oids::FIRST_USER {
            return Err(Error::unsupported(format_args!(
                "changing the built-in {} {}",
                object.kind.noun(),
                object.name
            )));
        }
        Ok(oid)
    }

    pub(super) fn define_text_search(&self, object: &ObjectName, action: &TextSearchAction) -> Result<()> {
        if let TextSearchAction::Create(options) = action {
            let (kind, schema) = (accessory_kind(object), self.creation_schema(&object.name)?);
            let details = match kind {
                AccessoryKind::Dictionary => new_dictionary(options)?,
                _ => Details::Configuration(self.first_mapping(options)?),
            };
            return self.put(Accessory { details, ..self.new_accessory(kind, schema, &object.name.name) });
        }
        self.change_object(self.open(object, LockMode::Exclusive)?.oid(), |object| {
            let Object::Accessory(it) = object else { return Ok(()) };
            match (&mut Arc::make_mut(it).details, action) {
                (Details::Dictionary { template, options }, TextSearchAction::SetOptions(changes)) => {
                    for (name, value) in changes {
                        options.retain(|option| option.0 != *name);
                        options.extend(value.as_ref().map(|value| (name.clone(), value.name.clone())));
                    }
                    Dictionary::new(template, options).map(drop)
                }
                (Details::Configuration(mapping), _) => self.change_mapping(mapping, action),
                _ => Ok(()),
            }
        })
    }

    fn first_mapping(&self, options: &[TextSearchOption]) -> Result<Mapping> {
        if let Some((name, _)) = options.iter().find(|(name, _)| name != "copy" && name != "parser") {
            bail!(SYNTAX_ERROR, "text search configuration parameter \"{name}\" not recognized");
        }
        let value = |wanted: &str| options.iter().rfind(|(name, _)| name == wanted).and_then(|it| it.1.as_ref());
        match (value("copy"), value("parser")) {
            (Some(_), Some(_)) => bail!(SYNTAX_ERROR, "cannot specify both PARSER and COPY options"),
            (None, None) => bail!(INVALID_OBJECT_DEFINITION, "text search parser is required"),
            (None, Some(parser)) if parser.name == "default" => Ok(Mapping::new()),
            (None, Some(parser)) => bail!(UNDEFINED_OBJECT, "text search parser \"{parser}\" does not exist"),
            (Some(source), None) => {
                let (catalog, source) =
                    (self.catalog(), self.text_search_object(AccessoryKind::Configuration, source)?);
                let of_type =
                    |ty| Some((ty, catalog.dictionaries_for(source, ty).filter(|it| !it.is_empty())?.to_vec()));
                Ok((1..=TOKEN_TYPES.len() as u8).filter_map(of_type).collect())
            }
        }
    }

    fn change_mapping(&self, mapping: &mut Mapping, action: &TextSearchAction) -> Result<()> {
        let dictionary = |name| self.text_search_object(AccessoryKind::Dictionary, name);
        let alias = |ty: u8| TOKEN_TYPES[usize::from(ty) - 1].0;
        match action {
            TextSearchAction::Map { tokens, dictionaries, is_new } => {
                let types = token_types(tokens)?;
                let dictionaries = dictionaries.iter().map(dictionary).collect::<Result<Vec<_>>>()?;
                for ty in types {
                    if mapping.extract_if(.., |(own, _)| *own == ty).count() > 0 && *is_new {
                        bail!(UNIQUE_VIOLATION, "a mapping for token type \"{}\" already exists", alias(ty));
                    }
                    mapping.push((ty, dictionaries.clone()));
                }
            }
            TextSearchAction::Replace { tokens, old, new } => {
                let (types, old, new) = (token_types(tokens)?, dictionary(old)?, dictionary(new)?);
                let chosen = mapping.iter_mut().filter(|(ty, _)| types.is_empty() || types.contains(ty));
                chosen.flat_map(|(_, list)| list).filter(|oid| **oid == old).for_each(|oid| *oid = new);
            }
            TextSearchAction::Unmap { tokens, if_exists } => {
                for ty in token_types(tokens)? {
                    if mapping.extract_if(.., |(own, _)| *own == ty).count() == 0 {
                        let missing =
                            error!(UNDEFINED_OBJECT, "mapping for token type \"{}\" does not exist", alias(ty));
                        self.skip_or_fail(*if_exists, missing)?;
                    }
                }
            }
            TextSearchAction::Create(_) | TextSearchAction::SetOptions(_) => {}
        }
        Ok(())
    }
}

fn accessory_kind(object: &ObjectName) -> AccessoryKind {
    if object.kind == ObjectKind::Dictionary { AccessoryKind::Dictionary } else { AccessoryKind::Configuration }
}
