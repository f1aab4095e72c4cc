// Whoever can write to Kafka can announce a worker. So an announcement proves, for each token that its worker accepts,
// that it knows that token, and a caller shows its token only to a worker with such a proof. A proof covers the
// worker's address, and is of no use for another.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "proto/cluster.pb.h"

namespace fleetprof {

// Servers keep only this of a token: its SHA-256.
std::string TokenDigest(std::string_view token);

void AddProofs(std::span<const std::string> token_digests, pb::WorkerAnnouncement& worker);
bool ProvesToken(const pb::WorkerAnnouncement& worker, std::string_view token);

}  // namespace fleetprof
