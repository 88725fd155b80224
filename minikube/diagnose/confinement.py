"""What to do about a pod that asks for something that mkube's nodes refuse to run it without."""

# By the words in the kubelet's message.
FIXES = {
    "AppArmor": "remove appArmorProfile and the AppArmor annotation, or set them to Unconfined",
    "cannot load seccomp profile": "set seccompProfile.type to RuntimeDefault",
    "need the machine's root": "start the cluster as root, or remove hostUsers: false and any procMount: Unmasked",
    "needs an id-mapped mount": "move those files to ext4, XFS or Btrfs, or remove hostUsers: false",
    "too few subordinate ids": "give the user kubelet more ids in /etc/subuid and /etc/subgid, or delete such a pod",
    "spec.hostUsers": "remove hostUsers: false, and any procMount: Unmasked",
    "spec.resourceClaims": "remove resourceClaims",
    "failed to get sandbox runtime": "remove runtimeClassName, or name a class whose handler is runc or crun",
    "runtimeclass.node.k8s.io": "create that RuntimeClass, or remove runtimeClassName",
    "The node was low on resource": "use less of that, or make room on the machine",
    "The node had condition": "make room on the machine",
    "forbidden sysctl": "remove it from securityContext.sysctls",
    "in mkube's place": "delete the policy, or use a --cni-config whose plug-ins follow mkube's own link",
    "the CNI plug-in": "correct the plug-in, or the file of --cni-config and then run `mkube down` and `mkube up`",
    "-bandwidth is": "correct that annotation",
}


def fix_for(message: str) -> str:
    """Empty if the message is about something else."""
    return next((fix for words, fix in FIXES.items() if words in message), "")
