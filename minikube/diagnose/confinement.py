"""What to do about a pod that asks for something that mkube's nodes refuse to run it without."""

# By the words in the kubelet's message.
FIXES = {
    "AppArmor": "remove appArmorProfile and the AppArmor annotation, or set them to Unconfined",
    "cannot load seccomp profile": "set seccompProfile.type to RuntimeDefault",
    "spec.hostUsers": "remove hostUsers: false, and any procMount: Unmasked",
    "spec.resourceClaims": "remove resourceClaims",
    "failed to get sandbox runtime": "remove runtimeClassName, or name a class whose handler is runc or crun",
    "runtimeclass.node.k8s.io": "create that RuntimeClass, or remove runtimeClassName",
    "forbidden sysctl": "remove it from securityContext.sysctls",
    "in mkube's place": "delete the policy, or use a --cni-config whose plug-ins follow mkube's own link",
    "the CNI plug-in": "correct the plug-in, or the file of --cni-config and then run `mkube down` and `mkube up`",
    "-bandwidth is": "correct that annotation",
}


def fix_for(message: str) -> str:
    """Empty if the message is about something else."""
    return next((fix for words, fix in FIXES.items() if words in message), "")
