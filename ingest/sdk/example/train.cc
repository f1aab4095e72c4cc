// A pretend training loop that reports counters, slices and its operators. It sends to FLEETPROF_BROKERS,
// FLEETPROF_URL or the local server; or, given a name, to that file.
#include <fleetprof/sdk.h>

#include <chrono>
#include <iostream>
#include <thread>

namespace sdk = fleetprof::sdk;

namespace {

bool Check(const sdk::Status& status) {
  if (!status.ok()) std::cerr << "fleetprof: " << status.message << '\n';
  return status.ok();
}

bool DescribeModel(sdk::Session& session) {
  constexpr int32_t kFloat16 = 39;
  constexpr int32_t kFloat32 = 40;
  const sdk::GraphDescriptor cast{
      "Default/net/Cast-op1", "Cast", {{"NCHW", kFloat32, {32, 3, 224, 224}}}, {{"NCHW", kFloat16, {32, 3, 224, 224}}}};
  return Check(session.Report(0, sdk::kGraphTag, {cast})) &&
         Check(session.Report(0, sdk::kTaskTag, {sdk::TaskDescriptor{cast.op_name, 32, 1, 0}})) &&
         Check(session.Report(0, sdk::kPointTag, {sdk::PointDescriptor{1, cast.op_name}})) &&
         Check(session.Report(0, "notes", {sdk::TextDescriptor{"learning rate 0.01"}}));
}

void Train(int step) {
  static const sdk::Counter tokens("train.tokens", "count");
  static const sdk::RealCounter loss("train.loss");
  static const sdk::Slice step_slice("step");

  const sdk::ScopedSlice scope(step_slice, step);
  {
    FLEETPROF_SLICE("forward");
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  tokens.Set(step * int64_t{5'000'000'000});
  loss.Set(1.0 / step);
}

}  // namespace

int main(int argc, char** argv) {
  sdk::Options options;
  options.name = "train";
  options.labels["model"] = "tiny";
  if (argc > 1) options.file = argv[1];

  sdk::Session session;
  if (!Check(session.Start(options)) || !DescribeModel(session)) return 1;
  for (int step = 1; step <= 100; ++step) Train(step);
  return Check(session.Stop()) ? 0 : 1;
}
