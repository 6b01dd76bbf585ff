//! The places where an expression can stand, and what each forbids.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clause {
    SelectList,
    From,
    JoinCondition,
    TableFunction,
    Where,
    GroupBy,
    Having,
    Filter,
    Window,
    FrameOffset(&'static str),
    OrderBy,
    Limit,
    Offset,
    Values,
    /// The only row of an INSERT.
    SingleValues,
    Update,
    MergeCondition,
    Returning,
    Check,
    Default,
    Generated,
    IndexExpression,
    IndexPredicate,
    PartitionKey,
    PartitionBound,
    /// `ALTER COLUMN … TYPE … USING`
    Transform,
    Policy,
    TriggerCondition,
    ExecuteParameter,
    CallArgument,
    CopyCondition,
    PublicationFilter,
}

impl Clause {
    /// As in "aggregate functions are not allowed in …".
    pub(super) fn place(self) -> &'static str {
        match self {
            Self::From => "FROM clause of their own query level",
            Self::JoinCondition => "JOIN conditions",
            Self::TableFunction => "functions in FROM",
            Self::Window => "window definitions",
            Self::FrameOffset("ROWS") => "window ROWS",
            Self::FrameOffset("RANGE") => "window RANGE",
            Self::FrameOffset(_) => "window GROUPS",
            Self::MergeCondition => "MERGE WHEN conditions",
            Self::Check => "check constraints",
            Self::Default => "DEFAULT expressions",
            Self::Generated => "column generation expressions",
            Self::IndexExpression => "index expressions",
            Self::IndexPredicate => "index predicates",
            Self::PartitionKey => "partition key expressions",
            Self::PartitionBound => "partition bound",
            Self::Transform => "transform expressions",
            Self::Policy => "policy expressions",
            Self::TriggerCondition => "trigger WHEN conditions",
            Self::ExecuteParameter => "EXECUTE parameters",
            Self::CallArgument => "CALL arguments",
            Self::CopyCondition => "COPY FROM WHERE conditions",
            Self::PublicationFilter => "WHERE",
            _ => self.construct(),
        }
    }

    /// As in "argument of … must be type boolean".
    pub(super) fn construct(self) -> &'static str {
        match self {
            Self::JoinCondition => "JOIN/ON",
            Self::Where | Self::IndexPredicate | Self::CopyCondition => "WHERE",
            Self::PublicationFilter => "PUBLICATION WHERE",
            Self::GroupBy => "GROUP BY",
            Self::Having => "HAVING",
            Self::Filter => "FILTER",
            Self::FrameOffset(unit) => unit,
            Self::OrderBy => "ORDER BY",
            Self::Limit => "LIMIT",
            Self::Offset => "OFFSET",
            Self::Values | Self::SingleValues => "VALUES",
            Self::Update => "UPDATE",
            Self::MergeCondition | Self::TriggerCondition => "WHEN",
            Self::Returning => "RETURNING",
            Self::Check => "CHECK",
            Self::Policy => "POLICY",
            _ => "SELECT",
        }
    }

    pub(super) fn allows_aggregates(self) -> bool {
        matches!(self, Self::SelectList | Self::Having | Self::Window | Self::OrderBy)
    }

    pub(super) fn allows_windows(self) -> bool {
        matches!(self, Self::SelectList | Self::OrderBy)
    }

    pub(super) fn allows_sets(self) -> bool {
        use Clause::*;
        matches!(self, SelectList | OrderBy | GroupBy | Window | TableFunction | SingleValues)
    }

    pub(super) fn allows_subqueries(self) -> bool {
        use Clause::*;
        let stored = matches!(self, Check | Default | Generated | IndexExpression | IndexPredicate | TriggerCondition);
        !stored
            && !matches!(
                self,
                PartitionKey | PartitionBound | Transform | ExecuteParameter | CallArgument | CopyCondition
            )
    }
}
