"""A docstring may describe several parameters together. Give each its own type and default.

Without this, the API page shows them all with those of the first.
"""

import griffe


class OwnTypes(griffe.Extension):
    def on_function(self, *, func, **_):
        for section in func.docstring.parsed if func.docstring else ():
            if section.kind is griffe.DocstringSectionKind.parameters:
                for described in section.value:
                    own = func.parameters[described.name]
                    described.annotation, described.value = own.annotation, own.default
