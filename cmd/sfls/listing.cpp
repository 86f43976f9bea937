#include "sfls/listing.hpp"

#include "base/id_set.hpp"
#include "cli/values.hpp"
#include "format/entry_json.hpp"
#include "store/chunk_reader.hpp"

namespace sf {

namespace {

bool is_empty(const Snapshot& snapshot, const Entry& entry) {
  return entry.is_directory() ? snapshot.children(entry.path, "", 1, Detail::path).empty()
                              : entry.is_file() && entry.size == 0;
}

}  // namespace

void EntryFilter::add_types(std::string_view letters) {
  do {
    const std::string_view letter = take_until(letters, ',');
    if (letter.size() != 1 || type_of_letter(letter[0]) == 0)
      throw UsageError{"\"", letter, "\" is not one of f, d, l, p, s, c and b"};
    types += letter;
  } while (!letters.empty());
}

void EntryFilter::add_size(std::string_view condition) {
  const char sign = condition.starts_with('+') || condition.starts_with('-') ? condition[0] : '=';
  const uint64_t size = parse_size(condition.substr(sign == '=' ? 0 : 1), sign == '-' ? 1 : 0);
  if (sign != '-') smallest = std::max(smallest, sign == '+' ? size + 1 : size);
  if (sign != '+') largest = std::min(largest, sign == '-' ? size - 1 : size);
}

Detail EntryFilter::detail() const {
  if (newer || older || last_arrival != end_of_time) return Detail::all;
  return empty_in == nullptr && types.empty() && smallest == 0 && largest == UINT64_MAX ? Detail::path
                                                                                        : Detail::listing;
}

bool EntryFilter::accepts(const Entry& entry) const {
  return (types.empty() || types.find(type_letter(entry.attributes.mode)) != std::string::npos) &&
         entry.size >= smallest && entry.size <= largest && (!newer || entry.mtime > *newer) &&
         (!older || entry.mtime < *older) && (globs.empty() || globs.matches(entry.path)) &&
         entry.born <= last_arrival && (empty_in == nullptr || is_empty(*empty_in, entry));
}

void Listing::print(const Entry& entry) {
  if (!filter_.accepts(entry)) return;
  if (console_.json) {
    return console_.object([&](JsonWriter& json) {
      write_attributes(json.text("path", entry.path).number("id", entry.id), entry);
      json.number("txn", entry.born);
    });
  }
  if (!long_form_) return console_.line(console_.shown(entry.path));
  line_.clear();
  append_mode(line_, entry.attributes.mode);
  const auto add_column = [&](uint64_t number, size_t width) {
    const size_t start = (line_ += ' ').size();
    append(line_, number);
    if (line_.size() < start + width) line_.insert(start, start + width - line_.size(), ' ');
  };
  add_column(entry.attributes.uid, 5);
  add_column(entry.attributes.gid, 5);
  add_column(entry.size, 11);
  append_time(line_ += ' ', entry.mtime.seconds);
  (line_ += ' ') += console_.shown(entry.path);
  if (entry.is_symlink()) (line_ += " -> ") += console_.shown(entry.target);
  console_.line(line_);
}

void Listing::visit(const Entry& top, Detail detail, const Snapshot::Visit& each) const {
  if (Entry file = top; !top.is_directory()) return each(file);
  if (recursive_) return snapshot_.scan(PathRange::beneath(top.path), detail, each);
  snapshot_.scan_children(top.path, detail, each);
}

void Listing::list(const Entry& top) {
  const Detail shown = console_.json ? Detail::all : long_form_ ? Detail::listing : Detail::path;
  visit(top, std::max(shown, filter_.detail()), [&](const Entry& entry) { print(entry); });
}

void Listing::sum_sizes(const Entry& top) {
  struct Sum {
    std::string path;
    uint64_t bytes = 0;
    uint64_t files = 0;
  };
  std::vector<Sum> open{{top.path}};
  const auto close = [&] {
    const Sum sum = std::move(open.back());
    open.pop_back();
    if (!open.empty())
      open.back() = {std::move(open.back().path), open.back().bytes + sum.bytes,
                     open.back().files + sum.files};
    if (!recursive_ && open.size() > 1) return;
    const std::string_view path = sum.path.empty() ? std::string_view{"."} : sum.path;
    if (!console_.json) return console_.line(sum.bytes, '\t', sum.files, '\t', console_.shown(path));
    console_.object([&](JsonWriter& json) {
      json.text("path", path).number("bytes", sum.bytes).number("files", sum.files);
    });
  };
  IdSet<NodeId> counted_links;
  snapshot_.scan_tree(top, Detail::all, [&](const Entry& entry) {
    while (open.size() > 1 && !is_beneath(entry.path, open.back().path)) close();
    if (entry.is_directory() && entry.path != top.path) open.push_back({entry.path});
    if (!entry.is_file() || !filter_.accepts(entry)) return;
    ++open.back().files;
    if (!entry.attributes.linked || counted_links.insert(entry.id)) open.back().bytes += entry.size;
  });
  while (!open.empty()) close();
}

void Listing::draw_tree(const Entry& top) {
  struct Level {
    std::string directory;
    size_t indent;
    std::deque<Entry> waiting;
    std::string after;
    bool exhausted = false;
  };
  // Two are kept waiting, which tells whether the first is the last.
  const auto refill = [&](Level& level) {
    constexpr size_t page_size = 512;
    while (level.waiting.size() < 2 && !level.exhausted) {
      std::vector<Entry> page = snapshot_.children(level.directory, level.after, page_size,
                                                   std::max(Detail::listing, filter_.detail()));
      level.exhausted = page.size() < page_size;
      if (!page.empty()) level.after = name_of(page.back().path);
      for (Entry& entry : page) {
        if (entry.is_directory() || filter_.accepts(entry)) level.waiting.push_back(std::move(entry));
      }
    }
  };
  console_.line(top.path.empty() ? "." : console_.shown(top.path));
  std::string indent;
  for (std::deque<Level> levels{{top.path, 0}}; !levels.empty();) {
    Level& level = levels.back();
    refill(level);
    if (level.waiting.empty()) {
      levels.pop_back();
      continue;
    }
    const Entry entry = std::move(level.waiting.front());
    level.waiting.pop_front();
    indent.resize(level.indent);
    line_ = concat(indent, level.waiting.empty() ? "└── " : "├── ", console_.shown(name_of(entry.path)));
    if (entry.is_symlink()) (line_ += " -> ") += console_.shown(entry.target);
    console_.line(line_);
    if (entry.is_directory())
      levels.push_back({entry.path, (indent += level.waiting.empty() ? "    " : "│   ").size()});
  }
}

void Listing::locate(const Entry& top) {
  ChunkReader chunks{snapshot_.store()};
  visit(top, Detail::all, [&](const Entry& file) {
    if (!file.is_file() || !filter_.accepts(file)) return;
    if (file.attributes.origin) return console_.skipped(file.path, "is imported, and lies at its origin");
    for (const Extent& extent :
         file.chunk ? std::vector<Extent>{{0, 0, file.chunk}}
                    : snapshot_.read([&](Bundle& bundle) { return find_extents(bundle, file); })) {
      const ChunkReader::SliceHandle slice = chunks.slice_of(extent.chunk);
      if (!slice || !slice->holds(extent.chunk))
        return console_.damaged(file.path, "no aggregate has its data");
      const ChunkPlace& place = slice->place(extent.chunk);
      const DictionaryId dictionary = place.codec == Codec::raw ? DictionaryId{} : slice->dictionary;
      if (console_.json) {
        console_.object([&](JsonWriter& json) {
          write_place(json.text("path", file.path), *slice, extent.chunk);
          json.text("aggregate_path", aggregate_name(slice->aggregate))
              .number("file_offset", extent.offset)
              .number("size", place.length);
        });
      } else {
        console_.line(slice->aggregate, '\t', aggregate_name(slice->aggregate), '\t',
                      slice->offset + place.offset, '\t', place.stored, '\t', codec_name(place.codec), '\t',
                      dictionary, '\t', extent.offset, '\t', console_.shown(file.path));
      }
    }
  });
}

}  // namespace sf
