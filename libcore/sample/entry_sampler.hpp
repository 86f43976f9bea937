#pragma once

#include "sample/sample_key.hpp"
#include "sample/sampler.hpp"

namespace sf {

/// A Sampler for the entries of a tree. Directories belong to no sample.
class EntrySampler {
 public:
  EntrySampler(const Sampling& sampling, SampleKey key) : sampler_{sampling}, key_{std::move(key)} {}

  /// `note` comes back with the entry.
  void add(const Entry& entry, std::string_view note = {});
  void finish(const std::function<void(Entry&, bool starts_sample, std::string_view note)>& visit);
  std::string why_empty() const { return sampler_.why_empty(); }

 private:
  Sampler sampler_;
  SampleKey key_;
  std::string name_;
  std::string payload_;
};

}  // namespace sf
