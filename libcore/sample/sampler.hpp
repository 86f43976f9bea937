#pragma once

#include <functional>

#include "base/coding.hpp"
#include "io/sorter.hpp"

namespace sf {

struct Sampling {
  std::optional<uint64_t> seed;
  uint64_t shard = 0;
  uint64_t shards = 1;
  bool drop_last = false;
  /// With a seed: deal out blocks of neighbours of about this many bytes, and mix only a few at a time.
  uint64_t block = 0;
  /// How many of the shard's first samples to leave out.
  uint64_t skip = 0;
  /// The files come from a list. Without a seed they keep its order, and a path that comes again starts
  /// another sample.
  bool is_list = false;

  /// How many of `samples` the shard has, before any are skipped.
  uint64_t shard_size(uint64_t samples) const {
    return samples / shards + static_cast<uint64_t>(!drop_last && shard < samples % shards);
  }
};

/// Gathers files into samples, orders those, and picks one shard, in bounded memory. The result depends only
/// on the keys and the seed, and with blocks on the sizes. sfcat and Python both get their order from here.
class Sampler {
 public:
  explicit Sampler(const Sampling& sampling) : sampling_{sampling} {}

  struct Member {
    std::string_view key;
    /// Orders the files of a sample.
    std::string_view name;
    uint64_t size = 0;
    /// Whatever the caller wants back.
    std::string_view payload;
  };
  void add(const Member& member);
  using Visit = std::function<void(const Member&, bool starts_sample)>;
  void finish(const Visit& visit);

  /// After finish(): a message if the shard has no sample.
  std::string why_empty() const;

 private:
  /// A member, with all that orders it.
  struct Record {
    uint64_t rank = 0;
    /// How many times the list has had this path before.
    uint64_t repeat = 0;
    /// In the list, from 1; 0 where that does not count.
    uint64_t position = 0;
    Member member;
  };
  using VisitRecord = std::function<void(Record&, bool starts_sample)>;

  uint64_t shuffled_rank(const Record& record) const;
  void put(const Record& record);
  /// Visits all records in order. What is put meanwhile is for the next pass.
  void pass(const VisitRecord& visit);
  void gather_listed();
  void deal_samples(const VisitRecord& visit);
  void deal_blocks(const VisitRecord& visit);

  Sampling sampling_;
  std::unique_ptr<Sorter> sorted_ = std::make_unique<Sorter>(64 * MiB);
  std::string encoded_;
  uint64_t added_ = 0;
  uint64_t samples_ = 0;
};

}  // namespace sf
