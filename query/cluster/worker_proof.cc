#include "query/cluster/worker_proof.h"

#include <openssl/hmac.h>
#include <openssl/sha.h>

#include <algorithm>

#include "base/status.h"

namespace fleetprof {
namespace {

unsigned char* BytesOf(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }

std::string ProofOf(const pb::WorkerAnnouncement& worker, const std::string& token_digest) {
  std::string claim = "fleetprof worker";
  for (const std::string& text : {worker.id(), worker.url(), worker.replica()})
    claim += fmt::format(" {}:{}", text.size(), text);
  std::string proof(SHA256_DIGEST_LENGTH, '\0');
  FP_CHECK(HMAC(EVP_sha256(), token_digest.data(), static_cast<int>(token_digest.size()), BytesOf(claim), claim.size(),
                BytesOf(proof), nullptr));
  return proof;
}

}  // namespace

std::string TokenDigest(std::string_view token) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  FP_CHECK(SHA256(reinterpret_cast<const unsigned char*>(token.data()), token.size(), BytesOf(digest)));
  return digest;
}

void AddProofs(std::span<const std::string> token_digests, pb::WorkerAnnouncement& worker) {
  for (const std::string& digest : token_digests) worker.add_proofs(ProofOf(worker, digest));
  // So that the same tokens give the same announcement.
  std::ranges::sort(*worker.mutable_proofs());
}

bool ProvesToken(const pb::WorkerAnnouncement& worker, std::string_view token) {
  return std::ranges::count(worker.proofs(), ProofOf(worker, TokenDigest(token))) != 0;
}

}  // namespace fleetprof
