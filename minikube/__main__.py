from minikube.cli.main import main

main()
