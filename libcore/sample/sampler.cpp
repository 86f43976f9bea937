#include "sample/sampler.hpp"

#include <bit>
#include <map>

#include "base/hash.hpp"

namespace sf {
namespace {

constexpr size_t blocks_mixed_at_once = 8;

/// Sorts as the number does, and takes one byte for the usual 0.
void append_rare(std::string& record, uint64_t number) {
  record += static_cast<char>(number != 0);
  if (number != 0) append_sortable(record, number);
}

uint64_t take_sortable(std::string_view& record) {
  const uint64_t number = std::byteswap(load<uint64_t>(record));
  record.remove_prefix(sizeof number);
  return number;
}

uint64_t take_rare(std::string_view& record) {
  const bool is_there = record.front() != 0;
  record.remove_prefix(1);
  return is_there ? take_sortable(record) : 0;
}

}  // namespace

uint64_t Sampler::shuffled_rank(const Record& record) const {
  const uint64_t rank = hash64(record.member.key, sampling_.seed.value_or(0));
  return record.repeat == 0 ? rank : hash64(bytes_of(record.repeat), rank);
}

void Sampler::put(const Record& record) {
  encoded_.clear();
  append_sortable(encoded_, record.rank);
  (encoded_ += record.member.key) += '\0';
  append_rare(encoded_, record.repeat);
  append_rare(encoded_, record.position);
  (encoded_ += record.member.name) += '\0';
  Encoder{encoded_}(record.member.size, record.member.payload);
  sorted_->add(encoded_);
}

void Sampler::pass(const VisitRecord& visit) {
  const std::unique_ptr<Sorter> sorted = std::exchange(sorted_, std::make_unique<Sorter>(64 * MiB));
  std::string sample;
  while (const std::optional<std::string_view> encoded = sorted->next()) {
    std::string_view rest = *encoded;
    Record record{.rank = take_sortable(rest)};
    record.member.key = take_until(rest, '\0');
    record.repeat = take_rare(rest);
    const std::string_view own_sample = encoded->substr(0, encoded->size() - rest.size());
    const bool starts_sample = own_sample != sample;
    if (starts_sample) sample = own_sample;
    record.position = take_rare(rest);
    record.member.name = take_until(rest, '\0');
    Decoder{rest}(record.member.size, record.member.payload);
    visit(record, starts_sample);
  }
}

void Sampler::add(const Member& member) {
  Record record{.position = sampling_.is_list ? ++added_ : 0, .member = member};
  if (sampling_.seed && sampling_.block == 0 && !sampling_.is_list) record.rank = shuffled_rank(record);
  put(record);
}

// The records come by key, and then in the list's order.
void Sampler::gather_listed() {
  std::map<std::string, uint64_t, std::less<>> times_listed;
  std::vector<uint64_t> first_positions;
  pass([&](Record& record, bool starts_key) {
    if (starts_key) {
      times_listed.clear();
      first_positions.clear();
    }
    record.repeat = times_listed[std::string{record.member.name}]++;
    if (record.repeat == first_positions.size()) first_positions.push_back(record.position);
    if (sampling_.seed) record.position = 0;
    record.rank = !sampling_.seed        ? first_positions[record.repeat]
                  : sampling_.block == 0 ? shuffled_rank(record)
                                         : 0;
    put(record);
  });
}

void Sampler::deal_samples(const VisitRecord& visit) {
  // The shard's sample of each round waits until the round is full, since the last round may be dropped.
  SpillBuffer waiting;
  pass([&](Record& record, bool starts_sample) {
    if (starts_sample && ++samples_ % sampling_.shards == 0 && waiting.size() > 0) {
      bool is_first = true;
      for (SpillBuffer::RecordReader held = waiting.records(); const auto each = held.next();) {
        Record own;
        Decoder{*each}(own.member.key, own.member.name, own.member.size, own.member.payload);
        visit(own, std::exchange(is_first, false));
      }
      waiting = SpillBuffer{};
    }
    if ((samples_ - 1) % sampling_.shards != sampling_.shard) return;
    if (!sampling_.drop_last || samples_ % sampling_.shards == 0) return visit(record, starts_sample);
    waiting.add_record(
        encode(record.member.key, record.member.name, record.member.size, record.member.payload));
  });
}

// Neighbours by key were packed together. Their blocks are shuffled and laid end to end, and each shard takes
// one stretch of that, so it splits at most two blocks and is as long as it would be without blocks.
void Sampler::deal_blocks(const VisitRecord& visit) {
  uint64_t block_rank = 0;
  uint64_t bytes = sampling_.block;
  pass([&](Record& record, bool starts_sample) {
    samples_ += static_cast<uint64_t>(starts_sample);
    if (starts_sample && bytes >= sampling_.block) {
      bytes = 0;
      block_rank = hash64("block", shuffled_rank(record));
    }
    bytes += std::max<uint64_t>(record.member.size, 1);
    record.rank = block_rank;
    put(record);
  });
  const uint64_t longer_shards = sampling_.drop_last ? 0 : samples_ % sampling_.shards;
  const uint64_t first =
      samples_ / sampling_.shards * sampling_.shard + std::min(sampling_.shard, longer_shards);
  uint64_t seen = 0;
  uint64_t blocks = 0;
  pass([&](Record& record, bool starts_sample) {
    seen += static_cast<uint64_t>(starts_sample);
    if (seen <= first || seen > first + sampling_.shard_size(samples_)) return;
    if (std::exchange(block_rank, record.rank) != record.rank || blocks == 0) ++blocks;
    constexpr unsigned bits_for_mixing = 32;
    record.rank =
        (blocks - 1) / blocks_mixed_at_once << bits_for_mixing | shuffled_rank(record) >> bits_for_mixing;
    put(record);
  });
  pass(visit);
}

void Sampler::finish(const Visit& visit) {
  if (sampling_.is_list) gather_listed();
  uint64_t dealt = 0;
  const auto take = [&](const Record& record, bool starts_sample) {
    dealt += static_cast<uint64_t>(starts_sample);
    if (dealt > sampling_.skip) visit(record.member, starts_sample);
  };
  sampling_.seed&& sampling_.block != 0 ? deal_blocks(take) : deal_samples(take);
}

std::string Sampler::why_empty() const {
  if (sampling_.shard_size(samples_) > 0) return "";
  return concat("shard ", sampling_.shard, '/', sampling_.shards, " is empty: the selection has ",
                counted(samples_, "sample"),
                sampling_.drop_last && samples_ > 0 ? ", which --drop-last leaves out" : "");
}

}  // namespace sf
