"""The entries of the setting `wrappers`. They look like calls, and only their literals are read."""

import ast
import re
from typing import Any

USUAL_MODULE = "gymnasium.wrappers"
_ENTRY = re.compile(r"(?:(?P<module>\w[\w.]*)[:.])?(?P<name>\w+)\s*(?P<call>\(.*\))?", re.DOTALL)


def read_wrapper(text: str) -> tuple[str, str, list[Any], dict[str, Any]]:
    """Its module, its name, and the arguments and keywords that follow the environment."""
    match = _ENTRY.fullmatch(text.strip())
    try:
        call = match and ast.parse(f"f{match['call'] or '()'}", mode="eval").body
        if match and isinstance(call, ast.Call) and isinstance(call.func, ast.Name):
            keywords = {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in call.keywords}
            return match["module"] or USUAL_MODULE, match["name"], list(map(ast.literal_eval, call.args)), keywords
    except (SyntaxError, ValueError, TypeError):
        pass
    raise ValueError('it should be like "module:Name" or "module:Name(size=4)", in quotes, with plain values')


def spell_wrapper(text: str) -> str:
    """One spelling for each, so that a resume knows it again."""
    module, name, arguments, keywords = read_wrapper(text)
    given = ", ".join([*map(repr, arguments), *(f"{key}={value!r}" for key, value in keywords.items())])
    return f"{module}:{name}" + f"({given})" * bool(given)
