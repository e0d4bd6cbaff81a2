"""Write the migration that installs the present text of some of one app's SQL functions.

    python scripts/sql_migration.py tools/relayport_tools/sql/relayport_open_call.sql

The migration gets a copy of the text, so it keeps its meaning when the file changes again. If the
function's arguments or result type have changed, put a `DROP FUNCTION` before it by hand.
"""

import argparse
import re
from pathlib import Path

MIGRATION = """from django.db import migrations

{constants}

class Migration(migrations.Migration):
    dependencies = [("{label}", "{previous}")]

    operations = [migrations.RunSQL([{names}])]
"""


def write_migration(files: list[Path]) -> Path:
    [app] = {file.resolve().parent.parent for file in files}
    [label] = re.findall(r'label = "(\w+)"', (app / "apps.py").read_text())
    previous = max((app / "migrations").glob("[0-9]*.py"))
    texts = {file.stem.removeprefix("relayport_").upper(): file.read_text() for file in files}
    constants = "".join(f'{name} = r"""\n{text}"""\n' for name, text in texts.items())
    migration = previous.with_name(f"{int(previous.name[:4]) + 1:04}_functions.py")
    migration.write_text(
        MIGRATION.format(
            constants=constants, label=label, previous=previous.stem, names=", ".join(texts)
        )
    )
    return migration


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("files", nargs="+", type=Path, help="files in one app's sql/ folder")
    print(write_migration(parser.parse_args().files))
