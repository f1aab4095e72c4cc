#include "parse/plugins/memory/system_names.h"

#include <array>

namespace fleetprof::memory {
namespace {

// clang-format off
constexpr auto kMeminfo = std::to_array<std::string_view>({
    "unspecified", "total", "free", "avaiable", "buffers", "cached", "swap.chard", "active", "inactive",
    "active.anon", "inactive.anon", "active_file", "inactive_file", "unevictable", "mlocked", "swap.total",
    "swap.free", "dirty", "writeback", "anon.pages", "mapped", "shmem", "slab", "slab.reclaimable",
    "slab.unreclaimable", "kernel.stack", "page.tables", "commit.limit", "commited.as", "vmalloc.total",
    "vmalloc.used", "vmalloc.chunk", "cma.total", "cma.free", "kernel.reclaimable", "active.purg", "inactive.purg",
    "pined.purg",
});

constexpr auto kVmstat = std::to_array<std::string_view>({
    "unspecified", "nr.free.pages", "nr.alloc.batch", "nr.inactive.anon", "nr.active_anon", "nr.inactive.file",
    "nr.active_file", "nr.unevictable", "nr.mlock", "anon.pages", "nr.mapped", "nr.file.pages", "nr.dirty",
    "nr.writeback", "nr.slab.reclaimable", "nr.slab.unreclaimable", "nr.page_table.pages", "nr_kernel.stack",
    "nr.overhead", "nr.unstable", "nr.bounce", "nr.vmscan.write", "nr.vmscan.immediate.reclaim", "nr.writeback_temp",
    "nr.isolated_anon", "nr.isolated_file", "nr.shmem", "nr.dirtied", "nr.written", "nr.pages.scanned",
    "workingset.refault", "workingset.activate", "workingset_nodereclaim", "nr_anon.transparent.hugepages",
    "nr.free_cma", "nr.swapcache", "nr.dirty.threshold", "nr.dirty.background.threshold", "vmeminfo.pgpgin",
    "pgpgout", "pgpgoutclean", "pswpin", "pswpout", "pgalloc.dma", "pgalloc.normal", "pgalloc.movable", "pgfree",
    "pgactivate", "pgdeactivate", "pgfault", "pgmajfault", "pgrefill.dma", "pgrefill.normal", "pgrefill.movable",
    "pgsteal.kswapd.dma", "pgsteal.kswapd.normal", "pgsteal.kswapd.movable", "pgsteal.direct.dma",
    "pgsteal.direct.normal", "pgsteal_direct.movable", "pgscan.kswapd.dma", "pgscan_kswapd.normal",
    "pgscan.kswapd.movable", "pgscan.direct.dma", "pgscan.direct.normal", "pgscan.direct.movable",
    "pgscan.direct.throttle", "pginodesteal", "slabs_scanned", "kswapd.inodesteal", "kswapd.low.wmark.hit.quickly",
    "high.wmark.hit.quickly", "pageoutrun", "allocstall", "pgrotated", "drop.pagecache", "drop.slab",
    "pgmigrate.success", "pgmigrate.fail", "compact.migrate.scanned", "compact.free.scanned", "compact.isolated",
    "compact.stall", "compact.fail", "compact.success", "compact.daemon.wake", "unevictable.pgs.culled",
    "unevictable.pgs.scanned", "unevictable.pgs.rescued", "unevictable.pgs.mlocked", "unevictable.pgs.munlocked",
    "unevictable.pgs.cleared", "unevictable.pgs.stranded", "nr.zspages", "nr.ion.heap", "nr.gpu.heap",
    "allocstall.dma", "allocstall.movable", "allocstall.normal", "compact_daemon.free.scanned",
    "compact.daemon.migrate.scanned", "nr.fastrpc", "nr.indirectly.reclaimable", "nr_ion_heap_pool",
    "nr.kernel_misc.reclaimable", "nr.shadow_call.stack_bytes", "nr.shmem.hugepages", "nr.shmem.pmdmapped",
    "nr.unreclaimable.pages", "nr.zone.active.anon", "nr.zone.active.file", "nr.zone.inactive_anon",
    "nr.zone.inactive_file", "nr.zone.unevictable", "nr.zone.write_pending", "oom.kill", "pglazyfree", "pglazyfreed",
    "pgrefill", "pgscan.direct", "pgscan.kswapd", "pgskip.dma", "pgskip.movable", "pgskip.normal", "pgsteal.direct",
    "pgsteal.kswapd", "swap.ra", "swap.ra.hit", "workingset.restore",
});
// clang-format on

}  // namespace

std::span<const std::string_view> MeminfoNames() { return kMeminfo; }
std::span<const std::string_view> VmstatNames() { return kVmstat; }

}  // namespace fleetprof::memory
