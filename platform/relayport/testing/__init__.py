"""For the tests of a vendor's toolsets. The `relayport` fixture hands out a `kit.Kit`."""
