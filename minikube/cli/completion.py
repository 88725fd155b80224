"""Shell completion."""

import click
from click.shell_completion import get_completion_class


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(shell: str) -> None:
    """Print the completion script for a shell. Load it with: source <(mkube completion bash)"""
    root, script = click.get_current_context().find_root(), get_completion_class(shell)
    assert script
    click.echo(script(root.command, {}, "mkube", "_MKUBE_COMPLETE").source())
