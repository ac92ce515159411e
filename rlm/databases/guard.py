"""Lets through one query that only reads. The read-only transaction is a second guard behind this one."""

import itertools
import logging
import re

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError

from rlm.errors import InputError
from rlm.support.text import one_line

_WRITING = (exp.DML, exp.DDL, exp.Into, exp.Lock, exp.Command)
_BEYOND_TABLES = re.compile(
    r"pg_(?:read_|ls_|stat_file|stat_reset|file_|terminate_|cancel_|reload_|rotate_|promote|advisory_|try_advisory_"
    r"|notify|switch_|create_|drop_|copy_|backup_|logical_|replication_|wal_replay_|log_|import_)\w*"
    r"|lo_\w+|dblink\w*|set_config|nextval|setval|\w+_to_xml\w*|ts_stat|ts_rewrite|load_extension",
    re.IGNORECASE,
)
"""Functions that act on the server, read its files or run other SQL, even in a read-only transaction."""
logging.getLogger("sqlglot").disabled = True


def checked(text: object, dialect: str) -> str:
    """Checks that a query only reads, and gives it as it was written, without a final semicolon."""
    if not isinstance(text, str):
        raise InputError(f"query() takes SQL as text, not a {type(text).__name__}.")
    reading = "postgres" if dialect == "postgresql" else dialect
    try:
        statements = [
            statement
            for statement in sqlglot.parse(text, reading)
            if statement and not isinstance(statement, exp.Semicolon)
        ]
        tokens = sqlglot.tokenize(text, reading)
    except SqlglotError as error:
        cause = one_line(re.sub(r"\x1b\[\d+m", "", str(error)), 300)
        raise InputError(f"The query was not sent, because it cannot be parsed: {cause}") from None
    if len(statements) != 1:
        raise InputError(f"query() takes one query at a time, and this is {len(statements)}.")
    if not isinstance(tree := statements[0], exp.Query | exp.Values) or tree.find(*_WRITING):
        raise InputError("The database is read-only: query() takes a SELECT that writes and locks nothing.")
    for token, following in itertools.pairwise(tokens):
        if following.text == "(" and (_BEYOND_TABLES.fullmatch(token.text) or "\\" in token.text):
            raise InputError(f"The query was not sent: {token.text}() does more than read tables.")
    return text[
        : next((token.start for token in tokens if token.token_type == sqlglot.TokenType.SEMICOLON), None)
    ]
