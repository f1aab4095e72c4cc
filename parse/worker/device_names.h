#pragma once

#include <map>
#include <string>

#include "parse/worker/record_place.h"
#include "store/catalog/catalog.h"

namespace fleetprof {

// Keeps machines that have one name from becoming one device. The first keeps the name. Another that sends while it
// does becomes NAME~HASH, and stays so; one that comes after it has fallen silent has replaced it. All sessions that
// claim a name are in one partition, so its reader can decide this. For one thread at a time.
class DeviceNames {
 public:
  // The catalog must outlive it.
  explicit DeviceNames(const Catalog& catalog) : catalog_(catalog) {}

  // The device of a session that begins then.
  absl::StatusOr<std::string> Choose(const pb::SessionHeader& session, Nanos receipt_ns) const;
  // For each record, with the header as it is stored.
  void NoteRecord(const pb::SessionHeader& session, Nanos receipt_ns);

 private:
  struct Owner {
    std::string machine_id;
    std::string boot_id;
    Nanos last_receipt_ns = 0;
  };

  // Without a machine id if there is none.
  absl::StatusOr<Owner> OwnerOf(const std::string& device) const;

  const Catalog& catalog_;
  // The catalog learns of them only when their sessions end.
  std::map<std::string, Owner> recent_;
  Nanos last_sweep_ns_ = 0;
};

}  // namespace fleetprof
