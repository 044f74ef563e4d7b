"""The little of 64-bit, little-endian ELF that bundling reads, and that patchelf cannot write."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

MAGIC = b"\x7fELF"

_SHT_DYNAMIC, _SHT_DYNSYM, _SHT_GNU_VERNEED = 6, 11, 0x6FFFFFFE
_DT_NEEDED = 1
_STB_WEAK, _STB_GNU_UNIQUE = 2, 10
_SYMBOL_SIZE, _SYMBOL_INFO = 24, 4


class _Section(NamedTuple):
    type: int
    offset: int
    size: int
    link: int
    info: int


class Elf:
    """A program or shared object in memory. Edits change `data`."""

    def __init__(self, data: bytes) -> None:
        self.data = bytearray(data)
        table, entry_size, count = struct.unpack_from("<40xQ10xHH", data)
        self._sections = [
            _Section(*struct.unpack_from("<4xI16xQQII", data, table + i * entry_size))
            for i in range(count)
        ]

    def needed_libraries(self) -> list[str]:
        return [
            self._string(section, value)
            for section in self._sections_of(_SHT_DYNAMIC)
            for tag, value in struct.iter_unpack(
                "<qQ", self.data[section.offset : section.offset + section.size]
            )
            if tag == _DT_NEEDED
        ]

    def needed_versions(self) -> Iterator[str]:
        """Such as GLIBC_2.17."""
        for section in self._sections_of(_SHT_GNU_VERNEED):
            library = section.offset
            for _ in range(section.info):
                count, first, next_library = struct.unpack_from("<2xH4xII", self.data, library)
                version = library + first
                for _ in range(count):
                    name, next_version = struct.unpack_from("<8xII", self.data, version)
                    yield self._string(section, name)
                    version += next_version
                library += next_library

    def weaken_unique_symbols(self) -> None:
        """A unique symbol is shared with every library in the process, whatever their scopes."""
        for section in self._sections_of(_SHT_DYNSYM):
            end = section.offset + section.size
            for info in range(section.offset + _SYMBOL_INFO, end, _SYMBOL_SIZE):
                if self.data[info] >> 4 == _STB_GNU_UNIQUE:
                    self.data[info] = _STB_WEAK << 4 | self.data[info] & 0xF

    def _sections_of(self, kind: int) -> list[_Section]:
        return [section for section in self._sections if section.type == kind]

    def _string(self, user: _Section, index: int) -> str:
        start = self._sections[user.link].offset + index
        return self.data[start : self.data.index(0, start)].decode()
