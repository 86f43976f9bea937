#include "compact/solid_order.hpp"

#include "bundle/catalog.hpp"
#include "bundle/nodes.hpp"

namespace sf {
namespace {

std::string_view tail_of(std::string_view path) {
  constexpr int names = 3;
  std::string_view above = path;
  for (int name = 0; name < names; ++name) above = parent_of(above);
  // The first name is what versions most often differ in.
  return path.substr(above.empty() ? path.find('/') + 1 : above.size() + 1);
}

std::string_view extension_of(std::string_view path) {
  const std::string_view name = name_of(path);
  const std::string_view last = name.substr(std::min(name.rfind('.'), name.size()));
  // A date or a number tells no kind of file.
  return last.find_first_not_of(".-_0123456789") == std::string_view::npos ? "" : last;
}

SolidOrder::Candidate candidate_in(std::string_view encoded) {
  SolidOrder::Candidate candidate;
  Decoder{encoded}(candidate.chunk, candidate.length, candidate.stored, candidate.checksum, candidate.codec);
  return candidate;
}

}  // namespace

Sorter SolidOrder::collect(ChunkReader& chunks, const Liveness& liveness, const Scope& scope) {
  Sorter by_tail{48 * MiB};
  IdSet<ChunkId> taken;
  IdSet<ChunkId> young;
  // A byte of the hash of the tail that each chunk was first met under. In pages, since most of an old
  // store's ids are dead.
  constexpr uint64_t page_size = 1024;
  std::unordered_map<uint64_t, std::array<uint8_t, page_size>> tail_marks;
  std::string record;
  chunks.store().read([&](Bundle& bundle) {
    const bool is_damaged = has_damage(bundle);
    scan_versions(bundle, {}, [&](const NodeVersion& version) {
      const Entry& file = version.entry;
      constexpr size_t most_kinds = 10'000;
      if (const std::string kind{extension_of(file.path)};
          file.born <= scope.cutoff && (bytes_by_kind_.size() < most_kinds || bytes_by_kind_.contains(kind)))
        bytes_by_kind_[kind] += file.size;
      const auto tail_mark = static_cast<uint8_t>(hash64(tail_of(file.path)));
      for (const auto& [offset, length, chunk] : find_extents(bundle, file)) {
        if (chunk < scope.first || chunk >= scope.end || !liveness.is_live(chunk)) continue;
        uint8_t& first_mark = tail_marks[chunk.value / page_size][chunk.value % page_size];
        if (taken.contains(chunk)) {
          if (first_mark != tail_mark) scattered_.insert(chunk);
          continue;
        }
        const ChunkReader::SliceHandle slice = chunks.slice_of(chunk, bundle);
        if (!slice || !slice->holds(chunk) || slice->frame_level >= scope.level ||
            (is_damaged && is_quarantined(bundle, chunk)))
          continue;
        if (file.born > scope.cutoff) {
          young.insert(chunk);
          continue;
        }
        taken.insert(chunk);
        first_mark = tail_mark;
        const ChunkPlace& place = slice->place(chunk);
        (((record = tail_of(file.path)) += '\0') += file.path) += '\0';
        append_sortable(record, by_tail.count());
        by_tail.add(record += encode(chunk, place.length, place.stored, place.checksum, place.codec));
      }
      return true;
    });
  });
  first_spared_ = young.empty() ? scope.end : scope.first;
  while (first_spared_ < scope.end && (!young.contains(first_spared_) || taken.contains(first_spared_)))
    first_spared_.take();
  return by_tail;
}

SolidOrder::SolidOrder(ChunkReader& chunks, const Liveness& liveness, const Scope& scope) {
  Sorter by_tail = collect(chunks, liveness, scope);
  uint64_t all_bytes = 0;
  for (const auto& [kind, bytes] : bytes_by_kind_) all_bytes += bytes;
  std::string tail;
  std::string first_path;
  std::string record;
  while (auto rest = by_tail.next()) {
    const std::string_view own_tail = take_until(*rest, '\0');
    const std::string_view path = take_until(*rest, '\0');
    rest->remove_prefix(sizeof(uint64_t));
    if (own_tail != tail) {
      tail = own_tail;
      first_path = path;
    }
    const Candidate candidate = candidate_in(*rest);
    record = candidate.seems_incompressible() ? "r" : "c";
    // Rare kinds stay in the order of their paths, or a reader in that order would leap between frames for
    // each.
    const auto kind = bytes_by_kind_.find(std::string{extension_of(path)});
    const bool is_common = kind != bytes_by_kind_.end() && kind->second >= std::max(8 * MiB, all_bytes / 20);
    // No extension is a slash.
    record += scattered_.contains(candidate.chunk) ? "/" : is_common ? extension_of(path) : "";
    ((record += '\0') += first_path) += '\0';
    append_sortable(record, sorted_.count());
    sorted_.add(record += *rest);
  }
}

std::optional<SolidOrder::Candidate> SolidOrder::next() {
  std::optional<std::string_view> rest = sorted_.next();
  if (!rest) return std::nullopt;
  take_until(*rest, '\0');
  take_until(*rest, '\0');
  return candidate_in(rest->substr(sizeof(uint64_t)));
}

}  // namespace sf
