"""The rendered trial that ships with the package."""

from pathlib import Path

from aratlive.edge_client.sources.source import SideName

DEMO_TRIAL = Path(__file__).parent / "demo_trial"
DEMO_ITEM = "block-5cm"
DEMO_SIDE: SideName = "right"
