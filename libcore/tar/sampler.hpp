#pragma once

#include <functional>

#include "base/entry.hpp"
#include "io/sorter.hpp"

namespace sf {

struct Sampling {
  std::optional<uint64_t> seed;
  uint64_t shard = 0;
  uint64_t shards = 1;
  bool drop_last = false;
};

/// Orders entries by sample, and picks one shard. A sample is the entries that have the same directory
/// and the same name up to its first dot. The result depends only on the paths and the seed.
class Sampler {
 public:
  explicit Sampler(const Sampling& sampling) : sampling_{sampling} {}

  /// Directories belong to no sample.
  void add(const Entry& entry);
  void finish(const std::function<void(Entry&)>& visit);

  /// After finish(): a message if the shard has no sample.
  std::string why_empty() const;

 private:
  Sampling sampling_;
  Sorter sorted_{64 * MiB};
  std::string record_;
  uint64_t samples_ = 0;
};

}  // namespace sf
