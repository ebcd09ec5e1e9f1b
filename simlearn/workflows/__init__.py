"""From files to results, for the commands and the service.

A workflow prints nothing. It returns its result, and hands back what else the user should hear in
the `Notices` that it was given, so that those outlast an error.
"""
