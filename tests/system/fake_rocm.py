"""Cards for the fake of rocprofiler-sdk in tests/fakes/amd_counting."""
from fake_amd import AmdCard
from fake_host import write

MI200, MI300, RADEON = 90010, 90402, 110000  # as KFD numbers gfx90a, gfx942 and gfx1100


def counted_card(host, number, gfx, **options):
    card = AmdCard(host, number, 0x03 + number, **options)
    for node in card.kfd_nodes:
        properties = (node / "properties").read_text()
        write(node, {"properties": f"{properties}gfx_target_version {gfx}",
                     "mem_banks/0/properties": "width 4096\nmem_clk_max 1600"})
    return card
