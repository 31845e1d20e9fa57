"""The one error that users are meant to see."""

from importlib.util import find_spec


class StylescopeError(ValueError):
    """A mistake that the user can mend. The message is one line: the cause, then the cure."""

    @classmethod
    def caused_by(cls, error: Exception, message: str) -> StylescopeError:
        """`message`, with the first line of a library's own complaint after it."""
        return cls(f"{message} ({(str(error).strip() or repr(error)).splitlines()[0][:300]})")


def require_extra(extra: str, *modules: str) -> None:
    """Say how to install an optional part, before any work starts."""
    if missing := [module for module in modules if find_spec(module) is None]:
        raise StylescopeError(
            f'{", ".join(missing)} is not installed; in the stylescope folder, run: pip install ".[{extra}]"'
        )
