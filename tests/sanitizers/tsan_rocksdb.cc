// Hides from TSan the memory that RocksDB touches within a write. Writers hand their batches to each other, and the
// memtable to readers, through atomics that TSan cannot see. A suppression would not do: where RocksDB copies through
// libstdc++, the stacks have no frame of RocksDB's.
#include <dlfcn.h>
#include <rocksdb/db.h>

extern "C" void __tsan_ignore_thread_begin();
extern "C" void __tsan_ignore_thread_end();

namespace rocksdb {

// Put and Delete come through here too.
class DBImpl {
  Status Write(const WriteOptions& options, WriteBatch* batch);
};

Status DBImpl::Write(const WriteOptions& options, WriteBatch* batch) {
  static const auto real = reinterpret_cast<Status (*)(DBImpl*, const WriteOptions&, WriteBatch*)>(
      dlsym(RTLD_NEXT, "_ZN7rocksdb6DBImpl5WriteERKNS_12WriteOptionsEPNS_10WriteBatchE"));
  __tsan_ignore_thread_begin();
  Status status = real(this, options, batch);
  __tsan_ignore_thread_end();
  return status;
}

}  // namespace rocksdb
