"""Reading files as `train_files` and the stages do."""

from gutenbpe.corpus.readers.options import ReadOptions
from gutenbpe.corpus.readers.reader import Reader
from support.shelf import write_files


def read_documents(path, field="text", **options):
    return Reader.of_paths([path], ReadOptions(field, **options)).texts()


def texts(path, field="text", **options):
    return [
        b"".join(document.blocks).decode() for document in read_documents(path, field, **options)
    ]


def saved(folder, name, data):
    return write_files(folder, {name: data}) / name
