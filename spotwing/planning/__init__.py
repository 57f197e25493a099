"""From a boundary or a prescription to passes, sorties and mission files."""
