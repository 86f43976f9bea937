// Does only what a process cannot avoid if it is to print one small file of a store: SQLite finds the file,
// its slice and its dictionary, and the chunk is read and verified. It parses no options and checks no
// versions.
//
//   lookup_probe BUNDLE PATH
#include <unistd.h>

#include <cstdio>

#include "bundle/sqlite.hpp"
#include "format/names.hpp"
#include "format/slice.hpp"
#include "io/file.hpp"

int main(int argc, char** argv) try {
  using namespace sf;
  if (argc != 3) throw Error{"usage: lookup_probe BUNDLE PATH"};
  Database bundle{argv[1]};
  bundle.run("BEGIN");
  const auto chunk =
      bundle.value<ChunkId>("SELECT content FROM nodes WHERE path = ?", std::string_view{argv[2]});
  Rows found = bundle.query("SELECT * FROM slices WHERE first <= ? ORDER BY first DESC", chunk);
  if (!found.next()) throw Error{"no such file"};
  SliceRow row;
  found.read(row.first, row.count, row.aggregate, row.offset, row.dictionary, row.table);
  const Slice slice{row};
  const Dictionary dictionary{
      bundle.value<std::string>("SELECT bytes FROM dictionaries WHERE id = ?", row.dictionary)};
  const ChunkPlace& place = slice.place(chunk);
  std::string stored(place.stored, '\0');
  std::string plain(place.length, '\0');
  File::open(concat(std::string_view{argv[1]}, ".data/", aggregate_name(row.aggregate)), O_RDONLY)
      .read_at(slice.offset_of(place), stored.data(), stored.size());
  if (!decode_chunk(place, stored, row.dictionary ? &dictionary : nullptr, plain.data()))
    throw Error{"damaged"};
  File::duplicate(STDOUT_FILENO, "standard output").write(plain);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
