"""`mkube envtest`."""

import click

from minikube.cluster.envtest import assets


@click.command()
@click.option("--controllers", is_flag=True, help="Also collect garbage, and empty and remove deleted namespaces.")
def envtest(controllers: bool) -> None:
    """Print a folder of programs that run a Go envtest suite on mkube.

    \b
        export KUBEBUILDER_ASSETS=$(mkube envtest)
        go test ./...
    """
    click.echo(assets.write(controllers=controllers))
