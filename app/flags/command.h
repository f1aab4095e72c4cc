#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "base/time.h"

namespace fleetprof {

enum class Exit : uint8_t {
  kSuccess = 0,
  kFailure = 1,
  kUsage = 2,
  // Stored, but the file was damaged; or answered, but incomplete.
  kPartial = 3,
  // Of `compare --fail-above`.
  kRegression = 4,
};

struct Flag {
  enum class Kind : uint8_t { kValue, kRepeated, kSwitch, kOperand, kOperands };

  // Without dashes. It is also the key in a config file, and in capitals the end of the variable FLEETPROF_*.
  std::string name;
  std::string value_name;
  std::string help;
  std::string fallback;
  Kind kind = Kind::kValue;
  // A one-letter alias.
  std::string letter;
};

using Flags = std::vector<Flag>;
Flags Join(std::initializer_list<Flags> groups);

// A command's flags, gathered from the command line, the environment, the config file and the defaults.
class Arguments {
 public:
  // Each outranks those before it.
  enum class Origin : uint8_t { kNone, kDefault, kFile, kFileSection, kEnvironment, kCommandLine };

  void Set(const std::string& name, std::vector<std::string> values, Origin origin);

  bool Has(std::string_view name) const { return OriginOf(name) != Origin::kNone; }
  bool IsOnCommandLine(std::string_view name) const { return OriginOf(name) == Origin::kCommandLine; }
  // Empty if it has no value.
  std::string Text(std::string_view name) const;
  std::vector<std::string> All(std::string_view name) const;
  // With those that are outranked; they come first.
  std::vector<std::string> OfEveryOrigin(std::string_view name) const;
  bool Switch(std::string_view name) const { return Text(name) == "true"; }

  // These fail with a UsageError.
  absl::StatusOr<std::string> Required(std::string_view name) const;
  absl::StatusOr<int64_t> Int(std::string_view name, int64_t least, int64_t most) const;
  absl::StatusOr<Nanos> Duration(std::string_view name) const;
  // For how long data is kept: 30 could be meant as days, and would delete nearly everything.
  absl::StatusOr<Nanos> DurationWithUnit(std::string_view name) const;
  // Of flags that exclude each other, the one from the highest origin; empty if none is set.
  absl::StatusOr<std::string> OneOf(const std::vector<std::string>& names) const;

 private:
  Origin OriginOf(std::string_view name) const;

  std::map<std::string, std::map<Origin, std::vector<std::string>>, std::less<>> values_;
};

// Makes a failure end the program with Exit::kUsage.
absl::Status UsageError(const absl::Status& cause);
inline absl::Status UsageError(const std::string& message) { return UsageError(absl::InvalidArgumentError(message)); }
bool IsUsageError(const absl::Status& status);

struct Command {
  // May be two words.
  std::string name;
  std::string help;
  std::vector<Flag> flags;
  std::function<absl::StatusOr<Exit>(const Arguments&)> run;
};

}  // namespace fleetprof
