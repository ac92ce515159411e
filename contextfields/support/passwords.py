"""Finds the passwords in the addresses of databases and servers, whichever tool's form those have."""

import re

_PASSWORD = re.compile(
    r"""(?P<before>
          \b(?:password|passwd|pwd)\s*=\s*    # password=secret, as libpq, ODBC and JDBC write it
        | ://?[^\s:/@]*:                     # scheme://user:secret@host, which a Path leaves one slash of
        | (?<![^\s'"=/])[\w.-]+:(?!/)(?=\S+@) # user:secret@host
        | \bjdbc:oracle:\w+:\w+/              # jdbc:oracle:thin:user/secret@host
        )
        (?!\$\{\w+\})                         # The name of a variable is no secret.
        (?: (?<=[:/])\S*(?=@) | (?<![:/])(?:'(?:[^'\\]|\\.)*' | "[^"]*" | \{(?:[^}]|\}\})*\} | [^\s;&]+) )""",
    re.IGNORECASE | re.VERBOSE,
)


def without_passwords(text: str) -> str:
    return _PASSWORD.sub(r"\g<before>***", text) if "@" in text or "=" in text else text
