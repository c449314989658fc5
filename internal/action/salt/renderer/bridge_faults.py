"""Says where a render failed and why, without quoting a value, which may be secret."""

import contextlib
import logging
import re
import traceback
from collections.abc import Iterator

# What Jinja's messages name, and how bridge puts it.
UNDEFINED = (
    (r"^'(.*)' is undefined", "the variable {} is undefined"),
    (r"Loader object' has no attribute '(.*)'", "Salt has no function or module {}"),
    (r"LoadedMod object' has no attribute '(.*)'", "the module has no function {}"),
    (r"Grains object' has no attribute '(.*)'", "the key or grain {} is undefined"),
    (r"DictProxy object' has no attribute '(.*)'", "the key or grain {} is undefined"),
    (r"has no attribute '(.*)'", "the key {} is undefined"),
    (r"has no element (.*)", "the element {} is undefined"),
    (r"does not export the requested name '(.*)'", "what it imports has no {}"),
)
CAUSES = {
    "UnicodeDecodeError": "it is not UTF-8",
    "JSONDecodeError": "invalid JSON",
}


class RenderError(Exception):
    """A failure, in words that quote no file."""

    def __init__(
        self,
        message: str,
        undefined: bool = False,
        quoted: str = "",
        certain: bool = False,
    ) -> None:
        super().__init__(message)
        self.undefined = undefined
        self.quoted = quoted  # Salt's own words
        self.certain = certain  # it fails whatever the host's grains are


class MatchErrors(logging.Handler):
    """Collects the faults in targets, which Salt logs and takes for no match."""

    def __init__(self) -> None:
        super().__init__(logging.ERROR)
        self.messages: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        in_matcher = "/matchers/" in record.pathname
        if in_matcher or record.funcName in ("nodegroup_comp", "_match"):
            self.messages.append(record.getMessage())


@contextlib.contextmanager
def logged_errors() -> "Iterator[list[str]]":
    """Collects the errors that Salt logs inside the block."""
    errors: list[str] = []
    handler = logging.Handler(logging.ERROR)
    handler.emit = lambda record: errors.append(record.getMessage())  # type: ignore[method-assign]
    logging.root.addHandler(handler)
    try:
        yield errors
    finally:
        logging.root.removeHandler(handler)


def causes(error: "BaseException | None") -> "Iterator[BaseException]":
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__


def name_undefined(message: str) -> str:
    for pattern, words in UNDEFINED:
        found = re.search(pattern, message)
        if found:
            return words.format(found[1][:100])
    return "a value is undefined"


def name_exception(error: BaseException) -> str:
    """Names the Salt function that raised an error, if one did."""
    for frame in traceback.extract_tb(error.__traceback__):
        module = re.search(r"/_?modules/(\w+?)(mod)?\.py$", frame.filename)
        if module:
            return f"{module[1]}.{frame.name} raised {type(error).__name__}"
    return f"rendering raised {type(error).__name__}"


def plugin_place(error: BaseException) -> str:
    """Names the innermost line of a module that Salt's loader has loaded."""
    place = ""
    for frame, line in traceback.walk_tb(error.__traceback__):
        if frame.f_globals.get("__name__", "").startswith("salt.loaded.ext."):
            place = f" at {frame.f_code.co_filename}:{line}"
    return place


def yaml_cause(error: BaseException, path: str) -> str:
    cause = "a key is repeated" if "conflicting" in str(error) else "invalid YAML"
    with open(path, "rb") as file:
        if re.search(rb"\{[%#]", file.read()):
            cause += " (the line is counted after Jinja, as bridge pillar shows it"
            cause += " with --rendered)"
    return cause


def describe(
    path: str, error: Exception, roots: "tuple[str, ...]", text: str
) -> RenderError:
    """Gives an error's place and kind. The text is the file's, after Jinja."""
    quoted = str(error)
    line, cause, remedy, undefined = 0, "it does not render", "correct the file", False
    certain = False
    for e in causes(error):
        for frame in traceback.extract_tb(e.__traceback__):
            if frame.filename == "<template>":
                line = frame.lineno or line
            elif frame.filename.startswith(roots):
                path, line = frame.filename, frame.lineno or 0
        kinds = {kind.__name__ for kind in type(e).__mro__}
        mark = getattr(e, "problem_mark", None)
        if isinstance(e, RenderError):  # from a function that needs a master
            cause, remedy, certain = str(e), "", True
            break
        if mark is not None:
            cause, line = yaml_cause(e, path), line or mark.line + 1
            if "\n---\n" not in quoted:  # Salt quotes only for some faults
                near = text.splitlines()[max(0, mark.line - 3) : mark.line + 1]
                quoted += "\n---\n" + "\n".join(near) + "    <======\n---"
        elif "UndefinedError" in kinds:
            # The file may be right, and a grain or another file's key missing.
            cause, remedy, undefined = name_undefined(str(e)), "", True
            break
        elif "TemplateSyntaxError" in kinds:
            unknown = re.search(r"No (filter|test) named '\w+'", str(e))
            cause = f"invalid Jinja: {unknown[0]}" if unknown else "invalid Jinja"
            path, line = vars(e)["filename"] or path, vars(e)["lineno"]
            certain = True
        elif "TemplateNotFound" in kinds:
            cause = f"it imports {vars(e)['name']}, which does not exist"
            break
        elif {"TemplateError", "SaltException"} <= kinds:  # from raise()
            cause, remedy = f"it raised: {e}", ""
        elif str(e).startswith(("Could not decrypt", "GPG unavailable")):
            cause, remedy, line = "gpg cannot decrypt it", "check gpg_keydir", 0
            break
        elif kinds & CAUSES.keys():
            cause = CAUSES[min(kinds & CAUSES.keys())]
        elif "SaltRenderError" not in kinds:
            cause = name_exception(e)
    place = f"{path}:{line}" if line else path
    message = f"{place}: {cause}; {remedy}" if remedy else f"{place}: {cause}"
    return RenderError(message, undefined, quoted, certain)
