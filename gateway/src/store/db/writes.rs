//! Writes that go to the database together.

use anyhow::Result;
use sea_orm::{
    ActiveModelTrait, ConnectionTrait, DbBackend, EntityTrait, IntoActiveModel, QueryTrait,
    Statement,
};

use super::database::Transaction;
use super::rows::ROWS_PER_STATEMENT;

/// Statements that are gathered and then sent together. On a busy machine, a trip to SQLite's
/// thread costs more than a statement does, so all of them share one trip.
pub struct Writes<'a> {
    transaction: &'a Transaction,
    statements: Vec<Statement>,
}

impl<'a> Writes<'a> {
    /// An empty batch for this transaction.
    pub fn to(transaction: &'a Transaction) -> Self {
        Self {
            transaction,
            statements: Vec::new(),
        }
    }

    /// Adds one statement.
    pub fn add(&mut self, query: impl QueryTrait) {
        self.statements
            .push(query.build(self.transaction.get_database_backend()));
    }

    /// Adds as many statements as it takes to insert these rows.
    pub fn insert<A>(&mut self, rows: impl IntoIterator<Item = A>)
    where
        A: ActiveModelTrait<Entity: EntityTrait<ActiveModel = A, Model: IntoActiveModel<A>>>,
    {
        let mut rows = rows.into_iter().peekable();
        while rows.peek().is_some() {
            self.add(A::Entity::insert_many(
                rows.by_ref().take(ROWS_PER_STATEMENT),
            ));
        }
    }

    /// Runs the statements, in order.
    pub async fn send(self) -> Result<()> {
        let Self {
            transaction,
            mut statements,
        } = self;
        if transaction.get_database_backend() == DbBackend::Sqlite && statements.len() > 1 {
            let texts: Vec<_> = statements
                .iter()
                .map(|statement| statement.sql.as_str())
                .collect();
            let sql = texts.join(";");
            let values = statements
                .into_iter()
                .flat_map(|statement| statement.values)
                .flatten();
            statements = vec![Statement::from_sql_and_values(
                DbBackend::Sqlite,
                sql,
                values,
            )];
        }
        for statement in statements {
            transaction.execute_raw(statement).await?;
        }
        Ok(())
    }
}

/// Inserts any number of rows.
pub async fn insert_all<A>(
    transaction: &Transaction,
    rows: impl IntoIterator<Item = A>,
) -> Result<()>
where
    A: ActiveModelTrait<Entity: EntityTrait<ActiveModel = A, Model: IntoActiveModel<A>>>,
{
    let mut writes = Writes::to(transaction);
    writes.insert(rows);
    writes.send().await
}
