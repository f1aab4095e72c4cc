#include "ingest/agent/host/shared_object.h"

#include <dlfcn.h>

#include <mutex>

#include "ingest/agent/include/fleetprof/plugin.h"

namespace fleetprof::agent {
namespace {

class SharedObjectPlugin final : public Plugin {
 public:
  explicit SharedObjectPlugin(std::string path) : path_(std::move(path)) {}

  absl::Status Start(std::string_view config, Writer& writer) override {
    void* library = dlopen(path_.c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    if (library == nullptr) return Error(Code::kUnavailable, "cannot load {}", dlerror());
    const auto entry = reinterpret_cast<decltype(&fleetprof_plugin_v1)>(dlsym(library, "fleetprof_plugin_v1"));
    if (entry == nullptr) {
      return Error(Code::kInvalidArgument, "{} does not export fleetprof_plugin_v1; is it for a newer agent?", path_);
    }
    functions_ = entry();
    if (functions_ == nullptr || functions_->size < offsetof(fleetprof_plugin, stop) + sizeof(functions_->stop) ||
        functions_->start == nullptr || functions_->stop == nullptr) {
      return Error(Code::kInvalidArgument, "the fleetprof_plugin of {} needs its size, start and stop", path_);
    }
    writer_ = &writer;
    writer.Explain(path_);
    return StatusOf("start", functions_->start(config.data(), config.size(), &c_writer_, &instance_));
  }

  absl::Status Poll() override {
    return functions_->poll == nullptr ? absl::OkStatus() : StatusOf("poll", functions_->poll(instance_));
  }

  void Stop() override { functions_->stop(instance_); }

 private:
  static SharedObjectPlugin& Of(void* context) { return *static_cast<SharedObjectPlugin*>(context); }
  static std::string_view Text(const char* text) { return text == nullptr ? "" : text; }

  absl::Status StatusOf(std::string_view call, int result) {
    const std::lock_guard lock(mutex_);
    const std::string reason = std::exchange(reason_, {});
    if (result == FLEETPROF_OK) return absl::OkStatus();
    return {result == FLEETPROF_ABSENT ? Code::kNotFound : Code::kUnavailable,
            reason.empty() ? fmt::format("{} returned {}", call, result) : reason};
  }

  const std::string path_;
  const fleetprof_plugin* functions_ = nullptr;
  void* instance_ = nullptr;
  Writer* writer_ = nullptr;
  std::mutex mutex_;
  std::string reason_;

  const fleetprof_writer c_writer_ = {
      .size = sizeof(fleetprof_writer),
      .context = this,
      .write =
          [](void* context, const char* name, const void* payload, size_t size) {
            Of(context).writer_->Write(
                Text(name), size == 0 ? "" : std::string(static_cast<const char*>(payload), size), BootNow());
          },
      .flush = [](void* context) { Of(context).writer_->Flush(); },
      .session = [](void* context) { return Of(context).writer_->session(); },
      .explain =
          [](void* context, const char* reason) {
            const std::lock_guard lock(Of(context).mutex_);
            Of(context).writer_->Explain(Of(context).reason_ = Text(reason));
          },
      .fail = [](void* context,
                 const char* reason) { Of(context).writer_->Fail(Error(Code::kUnavailable, "{}", Text(reason))); }};
};

}  // namespace

std::unique_ptr<Plugin> MakeSharedObjectPlugin(std::string path) {
  return std::make_unique<SharedObjectPlugin>(std::move(path));
}

}  // namespace fleetprof::agent
