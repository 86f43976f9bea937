#include "table/file_table.hpp"

#include "base/prefetch.hpp"
#include "bundle/catalog.hpp"

namespace sf {
namespace {

uint64_t checksum_of_table(std::string_view table) {
  return hash64(table.substr(offsetof(TableHeader, sections)));
}

}  // namespace

void FileTable::seal(const File& file) {
  const Mapping mapping{file, file.size()};
  if (mapping.bytes().empty()) throw IoError{"map", file.name(), ENOMEM};
  file.write_at(offsetof(TableHeader, checksum), bytes_of(checksum_of_table(mapping.bytes())));
}

std::unique_ptr<FileTable> FileTable::open(const File& file, const Digest& identity, ChunkReader& chunks) {
  auto table = std::make_unique<FileTable>(file);
  const std::string_view bytes = table->mapping_.bytes();
  if (bytes.size() < sizeof(TableHeader)) return nullptr;
  const auto header = load<TableHeader>(bytes);
  if (header.identity != identity || header.checksum != checksum_of_table(bytes)) return nullptr;
  const auto section = [&](TableHeader::Section name) {
    return bytes.substr(header.sections[name].offset, header.sections[name].size);
  };
  const auto view = [&]<class Value>(std::span<const Value>& values, TableHeader::Section name) {
    values = {reinterpret_cast<const Value*>(section(name).data()), section(name).size() / sizeof(Value)};
  };
  view(table->rows_, TableHeader::rows);
  table->texts_ = section(TableHeader::texts);
  view(table->sources_, TableHeader::sources);
  std::span<const uint32_t> slots;
  view(slots, TableHeader::slots);
  table->index_ = PathIndex{slots};
  view(table->samples_, TableHeader::samples);
  view(table->row_fields_, TableHeader::row_fields);
  view(table->fields_, TableHeader::fields);
  table->chunks_.emplace(chunks, table->sources_);
  return table;
}

std::optional<size_t> FileTable::find(std::string_view path) const {
  const std::optional<size_t> row = find_from(index_.start_of(path), path);
  if (!row) check_reads();
  return row;
}

// Each step of a look-up waits for memory, so all of them take each step together.
void FileTable::find_many(std::span<const std::string> paths,
                          const std::function<void(size_t, std::optional<size_t>)>& take) const {
  constexpr size_t group_size = 32;
  std::array<const uint32_t*, group_size> starts{};
  for (size_t first = 0; first < paths.size(); first += group_size) {
    const std::span group = std::span{starts}.first(std::min(group_size, paths.size() - first));
    for (size_t at = 0; at < group.size(); ++at)
      prefetch_line(group[at] = index_.start_of(paths[first + at]));
    for (const uint32_t* start : group) {
      if (const uint32_t number = *start; number != 0) prefetch_line(&rows_[number - 1]);
    }
    for (const uint32_t* start : group) {
      if (const uint32_t number = *start; number != 0) prefetch_line(path(number - 1).data());
    }
    for (size_t at = 0; at < group.size(); ++at) take(first + at, find_from(group[at], paths[first + at]));
  }
}

std::optional<size_t> FileTable::find_from(const uint32_t* start, std::string_view path) const {
  return PathIndex::find(start, [&](size_t row) {
    // The bytes can be on their way while the name is compared.
    chunks_->prefetch(rows_[row].place);
    return this->path(row) == path;
  });
}

bool FileTable::has_current_places(Store& store) const {
  return store.read([&](Bundle& bundle) {
    return std::ranges::all_of(
        sources_, [&](const ChunkSource& source) { return has_aggregate(bundle, {source.aggregate}); });
  });
}

void FileTable::check_reads() const {
  if (mapping_.has_failed()) throw Error{name_, ": was cut short, or its disk failed; open the store again"};
}

}  // namespace sf
