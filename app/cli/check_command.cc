#include <nlohmann/json.hpp>

#include "app/cli/data_place.h"
#include "app/flags/terminal.h"
#include "base/text.h"
#include "store/backup/check.h"

namespace fleetprof {
namespace {

using Json = nlohmann::ordered_json;

// Returns whether all is sound.
absl::StatusOr<bool> PrintFindings(const Json& answer) {
  std::string text;
  bool is_sound = true;
  for (const Json& store : answer.at("stores")) {
    for (const Json& session : store.at("damaged_sessions")) {
      text +=
          fmt::format("session {}@{} of {} is damaged: {}\n", session.value("id", ""), session.value("instance", ""),
                      session.value("device", ""), Printable(session.value("reason", "")));
    }
    for (const Json& damage : store.at("other_damage")) text += Printable(damage.get<std::string>()) + '\n';
    const bool has_damage = !store.at("damaged_sessions").empty() || !store.at("other_damage").empty();
    is_sound &= !has_damage;
    text += fmt::format("{}: read {}, {}; {}\n", store.value("name", ""), Counted(store.at("parts"), "part"),
                        FormatBytes(store.at("bytes")), has_damage ? "it has damage" : "no damage");
  }
  FP_RETURN_IF_ERROR(PrintResult(text));
  return is_sound;
}

std::vector<std::string> CheckLogAtRest(const DataDirectory& directory) {
  if (std::error_code ignored; !std::filesystem::exists(directory.log(), ignored)) return {};
  const absl::StatusOr<std::unique_ptr<EmbeddedLog>> log = OpenEmbeddedLog(directory.log(), /*read_only=*/true);
  return log.ok() ? (*log)->VerifyFiles() : std::vector{MessageOf(log.status())};
}

absl::Status Repair(const std::string& path) {
  FP_ASSIGN_OR_RETURN(DataDirectory::Claim claim, DataDirectory::Acquire(path, /*create=*/false));
  if (claim.index() != 0) return Error(Code::kFailedPrecondition, "a server has taken {} meanwhile", path);
  DataDirectory& directory = *std::get<0>(claim);
  FP_ASSIGN_OR_RETURN(const DataDirectory::Scratch scratch, directory.MakeScratch());
  absl::StatusOr<size_t> recovered;
  {
    FP_ASSIGN_OR_RETURN(const std::unique_ptr<Store> store, Store::Open(directory.store(), {.read_only = true}));
    recovered = CopyWithoutDamage(*store, *scratch / "store");
  }
  FP_RETURN_IF_ERROR(Within("cannot repair it", recovered.status()));
  if (*recovered != 0) {
    FP_RETURN_IF_ERROR(
        PrintResult(fmt::format("recovered {} that the catalog had lost\n", Counted(*recovered, "imported session"))));
  }
  FP_ASSIGN_OR_RETURN(const std::filesystem::path old, directory.ReplaceStore(*scratch / "store"));
  return PrintResult(
      fmt::format("the store now has only what is sound; replay, import or delete the damaged sessions, and "
                  "remove {}\n",
                  Printable(old.string())));
}

// Changes nothing in a directory.
absl::StatusOr<Json> FindDamage(const Arguments& arguments, bool& has_store_damage) {
  FP_ASSIGN_OR_RETURN(DataPlace place, LocateData(arguments));
  if (auto* server = std::get_if<ApiClient>(&place)) {
    if (arguments.Switch("repair"))
      return UsageError("--repair needs --data, and that directory's server to be stopped");
    return CallAtLength(*server, "/api/v1/check");
  }
  const std::vector<std::string> of_log = CheckLogAtRest(*std::get<0>(place));
  FP_ASSIGN_OR_RETURN(std::unique_ptr<Service> service,
                      Service::Start({.directory = std::get<0>(std::move(place)), .store = {.read_only = true}}));
  FP_ASSIGN_OR_RETURN(Json answer, ApiClient(std::move(service)).Call("/api/v1/check"));
  Json& store = answer.at("stores").at(0);
  has_store_damage = !store.at("damaged_sessions").empty() || !store.at("other_damage").empty();
  for (const std::string& damage : of_log) store.at("other_damage").push_back(ValidUtf8(damage));
  return answer;
}

absl::StatusOr<Exit> RunCheck(const Arguments& arguments) {
  bool has_store_damage = false;
  FP_ASSIGN_OR_RETURN(const Json answer, FindDamage(arguments, has_store_damage));
  FP_ASSIGN_OR_RETURN(const bool is_sound, PrintFindings(answer));
  if (has_store_damage && arguments.Switch("repair")) FP_RETURN_IF_ERROR(Repair(arguments.Text("data")));
  if (!is_sound && !has_store_damage && arguments.Switch("repair"))
    PrintWarning("the store is sound, and a log cannot be repaired");
  const Exit exit = ReportCoverage(answer);
  return is_sound ? exit : Exit::kPartial;
}

}  // namespace

Command CheckCommand() {
  return {
      "check", "Read all that is stored, and name the sessions that are damaged. Exits 3 if it finds damage.",
      Join({{{"repair", "", "Replace a damaged store by a copy of all that is sound in it.", "", Flag::Kind::kSwitch}},
            ApiClient::WhereFlags()}),
      RunCheck};
}

}  // namespace fleetprof
