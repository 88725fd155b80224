"""Which changes start a build under --watch. Restarting the workloads is in tests/e2e/test_building.py."""

import shutil

from tests.support.building import write
from tests.support.programs import running


def test_every_way_of_saving_a_file_or_replacing_its_folders_is_seen(builder):
    context, code = builder.context, builder.context / "src/code"

    def project(text):
        return {"Dockerfile": "FROM scratch\nCOPY src/code /\n", "src/code": text}

    def in_place(text):
        with code.open("r+") as file:
            file.write(text)

    def by_rename(text):
        write(context, {"draft": text})
        (context / "draft").replace(code)

    def after_a_backup(text):
        code.rename(context / "backup")
        watch.expect("is not in the context")
        code.write_text(text)

    def in_a_swapped_context(text):
        write(context.with_name("new"), project(text))
        context.rename(context.with_name("old"))
        context.with_name("new").rename(context)

    def in_a_context_that_was_missing(text):
        shutil.rmtree(context)
        watch.expect("has no Dockerfile")
        write(context, project(text))

    write(context, project("first"))
    with running(*builder.command, "--watch", env=builder.env) as watch:
        watch.expect("Watching for changes")
        for save in (in_place, by_rename, after_a_backup, in_a_swapped_context, in_a_context_that_was_missing):
            save(save.__name__)
            watch.expect(r"(?s)Built .*?Watching for changes")
            assert builder.read("/code") == save.__name__
