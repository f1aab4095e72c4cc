// An agent plugin behind the C ABI, for tests. It counts from 1 as the counter `name`, and notes each sample and its
// wall time in the file `journal`. With `batch`, it does so on a thread of its own. While the file `fault` holds
// "start", "throw" or "hang", it fails in that way.
#include <fleetprof/plugin.h>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include <chrono>
#include <fstream>
#include <map>
#include <random>
#include <string>
#include <thread>

namespace {

class Counting {
 public:
  Counting(std::string_view config, const fleetprof_writer& writer) : writer_(writer) {
    for (protozero::pbf_reader fields(config.data(), config.size()); fields.next(3);) {
      protozero::pbf_reader setting = fields.get_message();
      const std::string key = setting.next(1) ? setting.get_string() : "";
      settings_[key] = setting.next(2) ? setting.get_string() : "";
    }
  }

  int Start() {
    if (Fault() == "start") {
      writer_.explain(writer_.context, "told to fail");
      return FLEETPROF_FAILED;
    }
    if (!settings_.contains("batch")) return FLEETPROF_OK;
    thread_ = std::jthread([this](const std::stop_token& stop) {
      for (; !stop.stop_requested(); std::this_thread::sleep_for(std::chrono::milliseconds(2))) {
        Sample();
        if (count_ % std::stoi(settings_.at("batch")) != 0) continue;
        Write();
        writer_.flush(writer_.context);
      }
    });
    return FLEETPROF_OK;
  }

  int Poll() {
    if (Fault() == "throw") throw std::runtime_error("told to throw");
    while (Fault() == "hang") std::this_thread::sleep_for(std::chrono::milliseconds(50));
    if (thread_.joinable()) return FLEETPROF_OK;
    Sample();
    Write();
    return FLEETPROF_OK;
  }

  void Stop() {
    thread_ = {};
    Write();
  }

 private:
  std::string Fault() const {
    std::string fault;
    if (settings_.contains("fault")) std::ifstream(settings_.at("fault")) >> fault;
    return fault;
  }
  int32_t id() const { return static_cast<int32_t>(std::hash<std::string>()(settings_.at("name")) >> 33); }

  void Sample() {
    const int64_t now = std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
    protozero::pbf_writer message(payload_);
    protozero::pbf_writer sample(message, 2);
    sample.add_int32(1, id());
    sample.add_int32(2, ++count_);
    sample.add_int64(3, now);
    if (settings_.contains("journal"))
      std::ofstream(settings_.at("journal"), std::ios::app) << count_ << ' ' << now << '\n';
  }

  void Write() {
    if (payload_.empty()) return;
    {
      protozero::pbf_writer message(payload_);
      // In a field that no decoder reads, and of bytes that do not compress.
      std::string padding(settings_.contains("padding") ? std::stoi(settings_.at("padding")) : 0, '\0');
      for (char& byte : padding) byte = static_cast<char>(random_());
      message.add_bytes(99, padding);
      protozero::pbf_writer name(message, 1);
      name.add_int32(1, id());
      name.add_string(2, settings_.at("name"));
    }
    writer_.write(writer_.context, "mock-plugin", payload_.data(), payload_.size());
    payload_.clear();
  }

  const fleetprof_writer& writer_;
  std::map<std::string, std::string> settings_;
  int32_t count_ = 0;
  std::string payload_;
  std::mt19937 random_{1};
  std::jthread thread_;
};

}  // namespace

const fleetprof_plugin* fleetprof_plugin_v1() {
  static const fleetprof_plugin plugin = {
      .size = sizeof(plugin),
      .start =
          [](const void* config, size_t size, const fleetprof_writer* writer, void** instance) {
            auto counting =
                std::make_unique<Counting>(std::string_view(static_cast<const char*>(config), size), *writer);
            const int result = counting->Start();
            if (result == FLEETPROF_OK) *instance = counting.release();
            return result;
          },
      .poll = [](void* instance) { return static_cast<Counting*>(instance)->Poll(); },
      .stop = [](void* instance) { std::unique_ptr<Counting>(static_cast<Counting*>(instance))->Stop(); }};
  return &plugin;
}
