#include "ingest/machine/names.h"

#include <unistd.h>
#include <xxhash.h>

#include <array>

#include "base/files.h"
#include "base/text.h"
#include "ingest/machine/kernel_files.h"

namespace fleetprof {
namespace {

std::string FirstLineOf(const std::string& path) { return std::string(Trim(ReadFile(path).value_or(""))); }

// Of those that are built in, and so the same at each boot.
std::string LeastHardwareAddress(const std::string& root) {
  std::string least;
  for (const std::string& name : ListDirectory(root + "/sys/class/net")) {
    const std::string card = fmt::format("{}/sys/class/net/{}", root, name);
    if (access((card + "/device").c_str(), F_OK) != 0 || FirstLineOf(card + "/addr_assign_type") != "0") continue;
    if (std::string address = FirstLineOf(card + "/address"); least.empty() || address < least)
      least = std::move(address);
  }
  return least;
}

}  // namespace

std::string HostName() {
  std::array<char, 256> name{};
  return gethostname(name.data(), name.size() - 1) == 0 && name[0] != '\0' ? Printable(name.data()) : "unnamed";
}

std::string BootId(const std::string& root) {
  return Printable(FirstLineOf(root + "/proc/sys/kernel/random/boot_id").substr(0, 36));
}

std::string MachineId(const std::string& root) {
  const std::string facts = FirstLineOf(root + "/etc/machine-id") + LeastHardwareAddress(root);
  return facts.empty() ? "" : fmt::format("{:016x}", XXH3_64bits(facts.data(), facts.size()));
}

}  // namespace fleetprof
