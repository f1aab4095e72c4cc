#pragma once

#include <libelf.h>

#include <string_view>

namespace fleetprof {

// libdw makes room for whatever register a rule of .eh_frame names, and copies that for each state that is remembered,
// so a few bytes of any user's program could take gigabytes. This says whether all the rules that it can reach are
// modest. `index` is .eh_frame_hdr, or empty, and lies `index_offset` bytes after the entries.
bool HasModestFrameRules(Elf* elf, Elf_Data* entries, std::string_view index, int64_t index_offset);

}  // namespace fleetprof
