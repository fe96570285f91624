"""Lime's own explanation, with a page that is safe and that today's notebooks show."""

from typing import Any, Self

from lime import explanation

_DATA_SCRIPT = "var top_div = d3.select('#top_div"  # how the page's last script begins


class Explanation(explanation.Explanation):
    """Lime's `Explanation`."""

    @classmethod
    def of(cls, stock: explanation.Explanation) -> Self:
        """A copy of one that `stock` lime made."""
        copy = cls(stock.domain_mapper)
        copy.__dict__ = vars(stock)
        return copy

    def as_html(self, *arguments: Any, **options: Any) -> str:
        """Lime's page for its `arguments` and `options`, in which no name can end the script."""
        head, start, rest = super().as_html(*arguments, **options).partition(_DATA_SCRIPT)
        script, end, tail = rest.rpartition("</script>")
        return "".join([head, start, script.replace("<", r"\u003c"), end, tail])

    def show_in_notebook(self, *arguments: Any, **options: Any) -> None:
        """Show the page that `as_html` makes of these `arguments` and `options`."""
        from IPython.display import HTML, display  # lime takes them from a module that IPython 9 emptied

        display(HTML(self.as_html(*arguments, **options)))
