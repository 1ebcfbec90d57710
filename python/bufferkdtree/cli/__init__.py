"""The `bufferkdtree` command. Its options are a stable interface, and these modules are not.

Tables pass through it as Arrow tables, which hold text, exact integers and missing cells alike.
"""
