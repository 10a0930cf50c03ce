"""The languages in which a tool can declare that an argument is written."""

from typing import Annotated

from pydantic import AfterValidator

LANGUAGES = (
    *("shell", "sql", "path", "path:write", "path:delete", "path:search"),
    *("cwd", "url", "email", "text"),
)
DIALECTS = (
    *("athena", "bigquery", "clickhouse", "databricks", "duckdb", "mysql", "oracle", "postgres"),
    *("presto", "redshift", "snowflake", "spark", "sqlite", "trino", "tsql"),
)


def check_language(language: str) -> str:
    """Return the name of a language, or raise ValueError with the choices."""
    kind, _, dialect = language.partition(":")
    if language in LANGUAGES or (kind == "sql" and dialect in DIALECTS):
        return language
    if kind == "sql":
        raise ValueError(f'"{dialect}" is not a SQL dialect. Use one of {", ".join(DIALECTS)}')
    raise ValueError(f'"{language}" is not a language. Use {", ".join(LANGUAGES)} or sql:DIALECT')


def is_program(language: str) -> bool:
    """Whether text in this language says all that a call does, and so gives its grade."""
    return language.partition(":")[0] in ("shell", "sql")


Language = Annotated[str, AfterValidator(check_language)]
"""The type of a declared language, for models."""
