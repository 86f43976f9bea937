#include "check/healing.hpp"

#include <deque>

#include "bundle/catalog.hpp"
#include "bundle/nodes.hpp"
#include "copy/copy.hpp"
#include "pack/container_writer.hpp"

namespace sf {
namespace {

/// A damaged chunk, as one version of a file has it. The copy may know it under another number.
struct Wound {
  std::string path;
  TxnId born;
  uint64_t size = 0;
  Extent extent;
  bool large = false;
};
void fields(auto& io, Is<Wound> auto& wound) {
  io(wound.path, wound.born, wound.size, wound.extent, wound.large);
}

SpillBuffer find_wounds(Bundle& bundle, const DataFaults& faults) {
  SpillBuffer wounds;
  scan_versions(bundle, {}, [&](const NodeVersion& version) {
    const Entry& file = version.entry;
    for (const Extent& extent : find_extents(bundle, file)) {
      if (faults.cause_of(extent.chunk) != nullptr)
        wounds.add_record(encode(Wound{file.path, file.born, file.size, extent, !file.chunk}));
    }
    return true;
  });
  return wounds;
}

void fetch_from_copy(ChunkReader& copy, std::span<const Wound> wounds,
                     const std::function<void(const Wound&, std::string_view)>& take) {
  std::deque<Entry> files;
  std::deque<Buffer> bytes;
  std::vector<ChunkRead> reads;
  for (const Wound& wound : wounds) {
    const Entry& file = files.emplace_back(Entry{.path = wound.path, .size = wound.size, .born = wound.born});
    reads.push_back({wound.extent.chunk, wound.extent.length,
                     bytes.emplace_back().extend(wound.extent.length), nullptr, &file, wound.extent.offset});
  }
  copy.read(reads);
  for (size_t at = 0; at < reads.size(); ++at) {
    if (!reads[at].error) take(wounds[at], bytes[at].view());
  }
}

/// Empty if the bundle is lost, or too damaged to tell.
BundleState readable_state(const std::string& path) {
  try {
    return bundle_exists(path) ? Bundle::open(path)->state() : BundleState{};
  } catch (const DamageError&) {
    return {};
  }
}

}  // namespace

std::shared_ptr<Storage> Healer::own_storage(const StoreAddress& address) {
  if (is_location(address.bundle)) return storage_for(address, address.bundle);
  const std::string path = bundle_path(address);
  return storage_for(address,
                     find_recorded_location(path, readable_state(path).data_location, copy_.id()).location);
}

bool Healer::restore_store_info(const StoreAddress& address) {
  const std::shared_ptr<Storage> storage = own_storage(address);
  try {
    if (read_store_info(*storage)) return false;
  } catch (const DamageError&) {
    storage->forget();
  }
  // An empty directory may be a volume that is not mounted.
  const LogPieces pieces{*storage};
  if (pieces.all().empty())
    throw MissingError{storage->location(), ": holds no store; sfcopy brings all of it back from the copy"};
  Log{*storage, copy_.id()}.bodies_of(pieces.all().back());
  copy_.check_pairing();
  replace_store_info(*storage, store_info_text(copy_.storage()));
  return true;
}

void Healer::restore_bundle(const StoreAddress& given) {
  const StoreAddress address = with_bundle(given);
  const std::shared_ptr<Storage> storage = own_storage(address);
  const StoreInfo info = required_store_info(*storage);
  if (info.id != copy_.id())
    throw Error{copy_.name(), ": is another store than the one in ", storage->location()};
  const std::string path = bundle_path(address);

  NewBundle made = start_bundle(address, path, *storage, info);
  Bundle& bundle = made.bundle();
  const TxnId last = std::max(LogPieces{*storage}.last(), readable_state(path).head);
  copy_.log().catch_up(bundle, last ? last : end_of_time);
  // Each transaction names the one before, so these cannot follow from a copy that has diverged.
  Log own{*storage, info.id};
  for (TxnId head; (head = bundle.state().head) < last;) {
    const Log::Continuation next = own.after(head);
    if (next.bodies.empty())
      throw MissingError{storage->location(), ": neither its log nor the copy has transaction ", head + 1};
    own.apply(bundle, head, next, last, {});
  }
  made.replace([] {});
}

void Healer::refuse_other_history(Store& store) {
  if (copy_.id() != store.id()) throw Error{copy_.name(), ": is another store than ", store.name()};
  const TxnId shared = std::min(copy_.borrow()->fresh_state().head, store.borrow()->fresh_state().head);
  const auto digest = [&](Bundle& bundle) { return digest_of(bundle, shared); };
  if (copy_.read(digest) != store.read(digest))
    throw Error{copy_.name(), ": has diverged from ", store.name(),
                "; pack the damaged files from it with sfpack --from"};
}

uint64_t Healer::restore_transactions(Store& store, unsigned threads, Observer& observer) {
  store.pull();
  refuse_other_history(store);
  const TxnId last = copy_.borrow()->fresh_state().head;
  if (last <= store.borrow()->fresh_state().head) return 0;
  const CopyRequest request{
      .destination = {.bundle = store.data_location(), .patience = store.address().patience},
      .threads = threads};
  const CopyReport report = copy_store(copy_, request, observer);
  if (report.txn < last)
    throw DamageError{store.name(), ": cannot take the later transactions of ", copy_.name()};
  store.pull();
  return report.transactions;
}

uint64_t Healer::heal(Writer& writer, const DataFaults& faults, unsigned threads) {
  Store& store = writer.store();
  if (faults.chunks.empty()) return 0;
  const SpillBuffer wounds = store.read([&](Bundle& bundle) { return find_wounds(bundle, faults); });
  WorkerPool pool{threads};
  ChunkReader from_copy{copy_};
  ChunkReader own{store};
  IdSet<ChunkId> done;
  ChunkNumbering numbering{writer};
  ContainerWriter containers{&writer, pool, default_level, default_aggregate_size,
                             [](ChunkId, std::span<const Fingerprint>) {}};
  std::map<ChunkId, ChunkId> healed;
  uint64_t count = 0;
  const auto commit = [&] {
    NewData data = containers.cut();
    data.replaced = std::exchange(healed, {});
    data.wait();
    writer.commit("repair", [&](Transaction& transaction) { numbering.begin(transaction, data); });
    count += data.replaced.size();
  };
  const auto take = [&](const Wound& wound, std::string_view bytes) {
    const ChunkId chunk = wound.extent.chunk;
    const ChunkReader::SliceHandle slice = own.slice_of(chunk);
    const uint32_t checksum = checksum_of(bytes);
    if (slice && slice->holds(chunk) && slice->place(chunk).checksum == checksum && done.insert(chunk))
      healed[chunk] = containers.add(bytes, checksum, wound.large);
  };
  for (SpillBuffer::RecordReader reader = wounds.records(); !reader.done();) {
    std::vector<Wound> batch;
    for (uint64_t bytes = 0; bytes < 32 * MiB && !reader.done(); bytes += KiB) {
      auto wound = Decoder{reader.next().value()}.next<Wound>();
      if (!done.contains(wound.extent.chunk)) bytes += batch.emplace_back(std::move(wound)).extent.length;
    }
    fetch_from_copy(from_copy, batch, take);
    if (constexpr size_t most_per_commit = 1'000'000; healed.size() >= most_per_commit) commit();
  }
  commit();
  return count;
}

}  // namespace sf
