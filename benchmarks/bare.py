"""The yardstick for a request's fixed cost: a FastAPI route that makes one insert. `classroom` starts it."""

import json
import sys
import uuid

import sqlalchemy as sa
import uvicorn
from fastapi import FastAPI


def serve(database_url: str, port: str) -> None:
    engine = sa.create_engine(database_url.replace("postgresql://", "postgresql+psycopg://"))
    table = sa.Table("bare", sa.MetaData(), sa.Column("id", sa.Text, primary_key=True), sa.Column("body", sa.Text))
    with engine.begin() as connection:
        if engine.dialect.name == "sqlite":
            connection.exec_driver_sql("PRAGMA journal_mode = WAL")
        table.create(connection)
    app = FastAPI()

    @app.post("/v1/runs", status_code=201)
    def insert(body: dict) -> dict:
        row = {"id": uuid.uuid4().hex, "body": json.dumps(body)}
        with engine.begin() as connection:
            connection.execute(table.insert(), row)
        return {"id": row["id"], "status": "succeeded"}

    uvicorn.run(app, host="127.0.0.1", port=int(port), log_level="warning")


if __name__ == "__main__":
    serve(*sys.argv[1:])
