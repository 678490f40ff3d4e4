import json
from pathlib import Path

from grafana_foundation_sdk.builders.dashboard import Dashboard
from grafana_foundation_sdk.cog.encoder import JSONEncoder

from dashboards.generator import fleet, host, rollout

# The SDK writes these by default, though Grafana's schema has no such keys.
UNKNOWN_TO_GRAFANA = {"auto", "auto_count", "auto_min", "footer"}


def without_sdk_defaults(fields: dict[str, object]) -> dict[str, object]:
    # "inControlsMenu" would hide the links and annotation switches in a menu.
    return {
        key: value
        for key, value in fields.items()
        if key not in UNKNOWN_TO_GRAFANA and value != "inControlsMenu"
    }


def as_json(board: Dashboard) -> str:
    fields = json.loads(json.dumps(board.build(), cls=JSONEncoder), object_hook=without_sdk_defaults)
    return json.dumps(fields, indent=2, sort_keys=True) + "\n"


def rendered() -> dict[Path, str]:
    folder = Path(__file__).resolve().parents[1]
    boards = {"fleet": fleet.build(), "rollout": rollout.build(), "host": host.build()}
    return {folder / f"{name}.json": as_json(board) for name, board in boards.items()}


if __name__ == "__main__":
    for path, text in rendered().items():
        path.write_text(text)
