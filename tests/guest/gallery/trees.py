"""A host as a dictionary: each path's text, `{"link": target}`, or None for a folder."""


def write(tree, root):
    for name, entry in tree.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if entry is None:
            path.mkdir(exist_ok=True)
        elif isinstance(entry, str):
            path.write_text(entry)
        else:
            path.symlink_to(entry["link"])
