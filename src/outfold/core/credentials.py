"""Masking credentials in any text that is shown, logged or stored."""

import re

_PASSWORD = r"(?:password|passwd|pwd|passphrase)"
_TOKEN = r"(?:token|secret|(?:api|access|account|private|secret)[_-]?key)"
_PARAMETER = rf"(?:{_PASSWORD}|{_TOKEN}|key|sig|signature|credentials?|auth|jwt|pass|pw)"
# libpq's names of a key's file and of a method, and MLflow's of a saved view.
_HARMLESS = "(?:sslkey|require_auth|viewStateShareKey)"
_PREFIX = r"[\w.-]{0,40}"
# In quotes or ODBC's braces. Where the text is itself quoted, a backslash comes before each quote.
_QUOTED = (
    r"""\\'.*?(?<!\\)\\'(?!\S*\\')|\\".*?(?<!\\)\\"(?!\S*\\")"""
    r"""|'(?:\\+.|''|[^'\\])*'?|"(?:\\+.|""|[^"\\])*"?|\{(?:\}\}|[^}])*\}?"""
)
# Up to libpq's first space, or to the next pair of an ODBC string, whose values may hold spaces.
_BARE = r"(?:[^;=\n]+(?=;[\w ]+=))?(?:\\+.|\S)+"
# {{ ... }} refers to a Prefect block, and holds no secret itself.
_VALUE = rf"(?!\{{\{{ *prefect\.)({_QUOTED}|{_BARE})"

# In each, the group is the secret. Where a text can be read in two ways, the longer is masked.
_FORMS = [
    re.compile(form, re.IGNORECASE)
    for form in (
        # URL user info, up to the last @. A path has lost one of the two slashes.
        r"\w://?[^\s/:\[]*:(\S*)@",
        r"\w://[^\s/:\[]*:(?!\d+\b|\s)([^\n@]{1,200}\S*)@",
        r"\bhttps?://?([^\s/:]+)@",
        # user:password@host without a scheme, and Oracle's user/password@host. C:\ is a drive.
        r"(?<![^\s'\"=])(?![a-z]:\\)[\w.-]+:(?!/|\S*://)(\S+)@(?=\w)",
        r"\bjdbc:oracle:\w+:[^\s/@]+/(\S+)@",
        # A URL's query. An & that starts no other parameter is part of the value.
        rf"[?&#](?!{_HARMLESS}=){_PREFIX}{_PARAMETER}=((?:[^\s&]|&(?![\w.-]+=))+)",
        # ODBC and JDBC.
        rf"; *{_PREFIX}(?:{_PASSWORD}|{_TOKEN}|signature|sig) *= *({_QUOTED}|[^;\n]+)",
        # The same, percent-encoded within a URL.
        rf"{_PASSWORD}%3D([^\s&]+)",
        # libpq, whose pairs may have spaces around the sign.
        rf"(?<![?&;\w.-]){_PREFIX}{_PASSWORD}={_VALUE}",
        rf"(?<![?&;\w])(?:ssl)?{_PASSWORD} *= *{_VALUE}",
        # After a slash this is a partition's folder, and before a quote it is SQL.
        rf"(?<![^\s'\"]){_PREFIX}{_TOKEN}=(?!['\"\\]){_VALUE}",
        # JSON, and an HTTP header.
        rf"""(?:{_PASSWORD}|{_TOKEN})\\?["']: *\\?["']((?:\\.|[^"'\\])+)""",
        r"\bauthorization\W{1,4}(?:bearer|basic) +([\w.~+/=-]+)",
    )
]


def without_secrets(text: str) -> str:
    """The text with *** for each password, token or signature of a URL or connection string."""
    spans = sorted(found.span(1) for form in _FORMS for found in form.finditer(text))
    pieces, position = [], 0
    for start, end in spans:
        if start > position:
            pieces += [text[position:start], "***"]
        position = max(position, end)
    return "".join([*pieces, text[position:]])
