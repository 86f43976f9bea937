#include "content/remote_aggregates.hpp"

#include <unistd.h>

#include "bundle/catalog.hpp"

namespace sf {
namespace {

constexpr uint64_t block_size = BlockStore::block_size;
constexpr uint64_t largest_scratch = 2 * GiB;

using Span = RemoteAggregates::Span;

Span hull_of(std::span<const Span> spans) {
  return {spans.front().offset, spans.back().end() - spans.front().offset};
}

/// Visits what lies within `bounds` of the spans, with close neighbours joined.
void visit_parts(std::span<const Span> spans, Span bounds, const std::function<void(Span)>& visit) {
  auto span = std::ranges::upper_bound(spans, bounds.offset, {}, &Span::end);
  while (span != spans.end() && span->offset < bounds.end()) {
    const uint64_t first = std::max(span->offset, bounds.offset);
    uint64_t end = span->end();
    for (++span; span != spans.end() && span->offset < std::min(end + 4 * KiB, bounds.end()); ++span)
      end = span->end();
    visit({first, std::min(end, bounds.end()) - first});
  }
}

}  // namespace

/// Makes this thread the one that fetches the first of some blocks, and as many after it as no other has.
class RemoteAggregates::Fetching {
 public:
  /// With `waits`, it waits for another thread that has the first. Either way it then has none.
  Fetching(RemoteAggregates& owner, Blocks wanted, bool waits)
      : blocks{wanted.object, wanted.first, 0}, owner_{owner} {
    std::unique_lock lock{owner_.mutex_};
    while (blocks.count < wanted.count &&
           owner_.in_flight_.emplace(blocks.object, blocks.first + blocks.count).second)
      ++blocks.count;
    if (blocks.count == 0 && waits)
      owner_.fetched_.wait(lock, [&] { return !owner_.in_flight_.contains({blocks.object, blocks.first}); });
  }
  Fetching(const Fetching&) = delete;
  ~Fetching() {
    const std::lock_guard lock{owner_.mutex_};
    for (uint64_t at = 0; at < blocks.count; ++at)
      owner_.in_flight_.erase({blocks.object, blocks.first + at});
    owner_.fetched_.notify_all();
  }

  Blocks blocks;

 private:
  RemoteAggregates& owner_;
};

RemoteAggregates::RemoteAggregates(Store& store)
    : store_{store},
      keeps_all_{!store.address().cache.directory.empty()},
      capacity_{keeps_all_ ? store.address().cache.size
                           : std::min(store.address().cache.size, largest_scratch)},
      store_key_{hash64(encode(store.id(), store.data_location()))},
      blocks_{keeps_all_ ? open_block_cache(store.address().cache) : open_scratch_blocks(capacity_)},
      // In a store that is far larger than what can be kept, a block is then seldom touched twice.
      touched_{capacity_ / block_size / 8} {}

BlockStore::Blocks RemoteAggregates::blocks_of(AggregateId id, Span span) const {
  const uint64_t first = span.offset / block_size;
  return {hash64(bytes_of(id.value), store_key_), first, (span.end() + block_size - 1) / block_size - first};
}

bool RemoteAggregates::is_worth_keeping(Blocks blocks, std::span<const Span> wanted) {
  uint64_t bytes = 0;
  for (const Span span : wanted) bytes += span.length;
  // In format 1, digests lie between containers, so even a read of everything has gaps.
  if (keeps_all_ || bytes < hull_of(wanted).length / 4 * 3) return true;
  if (const std::lock_guard lock{mutex_}; in_flight_.contains({blocks.object, blocks.first})) return true;
  if (std::ranges::all_of(blocks_->find(blocks),
                          [](const BlockStore::Place& place) { return place.file != nullptr; }))
    return true;
  if (bytes > block_size / 4) return false;
  const uint64_t key = blocks.object + blocks.first;
  if (touched_.find(key)) return true;
  touched_.insert(key, true, 1);
  return false;
}

bool RemoteAggregates::read(AggregateId id, std::span<const Span> wanted, char* into) {
  const Blocks blocks = blocks_of(id, hull_of(wanted));
  if (!is_worth_keeping(blocks, wanted)) return false;
  provide(id, blocks, wanted, into);
  return true;
}

void RemoteAggregates::provide(AggregateId id, Blocks blocks, std::span<const Span> wanted, char* into) {
  const auto target_of = [&](Span part) { return into + (part.offset - wanted.front().offset); };
  const auto count_absent = [](std::span<const BlockStore::Place> places) -> uint64_t {
    return std::ranges::find_if(places,
                                [](const BlockStore::Place& place) { return place.file != nullptr; }) -
           places.begin();
  };
  for (uint64_t done = 0; blocks.count > 0; blocks.first += done, blocks.count -= done) {
    const std::vector<BlockStore::Place> places = blocks_->find(blocks);
    for (done = 0; done < places.size() && places[done].file; ++done) {
      const Span block{(blocks.first + done) * block_size, block_size};
      visit_parts(wanted, block, [&](Span part) {
        [[maybe_unused]] const ssize_t verified_later =
            ::pread(places[done].file->descriptor(), target_of(part), part.length,
                    static_cast<off_t>(places[done].offset + part.offset - block.offset));
      });
    }
    if (done > 0) continue;
    const Fetching fetching{*this, {blocks.object, blocks.first, count_absent(places)}, !wanted.empty()};
    // Another thread may have finished some since they were looked for.
    done = count_absent(blocks_->find(fetching.blocks));
    if (done == 0) {
      done = static_cast<uint64_t>(fetching.blocks.count == 0 && wanted.empty());
      continue;
    }
    const uint64_t start = blocks.first * block_size;
    Buffer bytes;
    bytes.resize(done * block_size);
    bytes.resize(store_.storage().read(aggregate_name(id), start, bytes.data(), bytes.size()));
    blocks_->put(blocks.object, blocks.first, bytes.view());
    if (bytes.size() > 0)
      visit_parts(wanted, {start, bytes.size()},
                  [&](Span part) { bytes.view().copy(target_of(part), part.length, part.offset - start); });
  }
}

RemoteAggregates::Run& RemoteAggregates::run_for(AggregateId id, Span span) {
  constexpr size_t most_runs = 8;
  // The kernel sends a mount its reads a little out of order.
  const auto goes_on = [&](const Run& run) {
    return run.aggregate == id && span.offset + MiB >= run.end && span.offset <= run.end + 2 * block_size;
  };
  const auto goes_over = [&](const Run& run) {
    return run.size != 0 && run.end + 2 * block_size >= run.size && span.offset < block_size;
  };
  auto run = std::ranges::find_if(runs_, goes_on);
  if (run == runs_.end()) {
    run = std::ranges::find_if(runs_, goes_over);
    if (run != runs_.end()) *run = {.aggregate = id, .bytes = run->bytes, .reads = run->reads};
  }
  run == runs_.end() ? runs_.push_front({id, span.offset}) : runs_.splice(runs_.begin(), runs_, run);
  if (runs_.size() > most_runs) runs_.pop_back();
  return runs_.front();
}

void RemoteAggregates::follow(AggregateId id, Span span) {
  constexpr unsigned reads_that_make_a_run = 3;
  constexpr uint64_t longest_request = MiB;
  const std::lock_guard lock{runs_mutex_};
  Run& run = run_for(id, span);
  if (span.end() <= run.end) return;
  run.bytes += span.end() - std::exchange(run.end, span.end());
  if (++run.reads < reads_that_make_a_run) return;
  if (run.size == 0) run.size = store_.read([&](Bundle& bundle) { return aggregate_size(bundle, id); });
  // It grows with the run, so that a short one wastes little.
  const uint64_t lead = std::min({std::max(2 * run.bytes, 2 * block_size), 32 * MiB, capacity_ / 4});
  const uint64_t request = std::clamp(lead / 2 / block_size * block_size, block_size, longest_request);
  run.requested_until = std::max(run.requested_until, run.end / block_size * block_size);
  for (; run.requested_until < run.size && run.requested_until + request <= run.end + lead;
       run.requested_until += request) {
    ahead_.post(
        [this, id,
         blocks = blocks_of(id, {run.requested_until, std::min(request, run.size - run.requested_until)})] {
          try {
            if (!is_ending_) provide(id, blocks, {}, nullptr);
          } catch (const std::exception&) {
            // A read of these bytes will say what is wrong.
            return;
          }
        });
  }
}

}  // namespace sf
