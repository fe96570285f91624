"""The tables of the HTML pages. The templates have the words around them."""
