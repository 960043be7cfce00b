//! Writes that go to the database together.

use anyhow::Result;
use sea_orm::{
    ActiveModelTrait, ConnectionTrait, DatabaseTransaction, DbBackend, EntityTrait,
    IntoActiveModel, QueryTrait, Statement,
};

use super::ROWS_PER_STATEMENT;

/// On a busy machine a trip to SQLite's thread costs more than a statement does, so all of these take one.
pub(super) struct Writes<'a> {
    transaction: &'a DatabaseTransaction,
    statements: Vec<Statement>,
}

impl<'a> Writes<'a> {
    pub fn to(transaction: &'a DatabaseTransaction) -> Self {
        Self {
            transaction,
            statements: Vec::new(),
        }
    }

    pub fn add(&mut self, query: impl QueryTrait) {
        self.statements
            .push(query.build(self.transaction.get_database_backend()));
    }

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

    pub async fn send(self) -> Result<()> {
        let Self {
            transaction,
            mut statements,
        } = self;
        if transaction.get_database_backend() == DbBackend::Sqlite && statements.len() > 1 {
            let sql =
                Vec::from_iter(statements.iter().map(|statement| statement.sql.as_str())).join(";");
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

pub(super) async fn insert_all<A>(
    transaction: &DatabaseTransaction,
    rows: impl IntoIterator<Item = A>,
) -> Result<()>
where
    A: ActiveModelTrait<Entity: EntityTrait<ActiveModel = A, Model: IntoActiveModel<A>>>,
{
    let mut writes = Writes::to(transaction);
    writes.insert(rows);
    writes.send().await
}
