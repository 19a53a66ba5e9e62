"""Renders Markdown with GitHub's own parser, to see what a reader would get."""

import html.parser

import cmarkgfm
from cmarkgfm.cmark import Options


class Rendered(html.parser.HTMLParser):
    """`prose` is all text outside code, where GitHub would also make mentions and links to issues."""

    def __init__(self, markdown):
        super().__init__()
        self.tags, self.prose, self.code, self._depth = [], "", "", 0
        self.feed(cmarkgfm.github_flavored_markdown_to_html(markdown, Options.CMARK_OPT_UNSAFE))

    def handle_starttag(self, tag, _):
        self.tags.append(tag)
        self._depth += tag == "code"

    def handle_endtag(self, tag):
        self._depth -= tag == "code"

    def handle_data(self, data):
        if self._depth:
            self.code += data
        else:
            self.prose += data
