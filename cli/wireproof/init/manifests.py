"""What the folder's Kubernetes files say about Compositions and their functions."""

import glob
from pathlib import Path

from wireproof.init.plan import Program
from wireproof.init.sources import submodules
from wireproof_conformance.composition.inputs.cases import Pair, Pairing
from wireproof_conformance.composition.inputs.manifests import name_of, of_kind
from wireproof_conformance.composition.inputs.repository import Repository
from wireproof_conformance.composition.options import CompositionOptions
from wireproof_protos.errors import InputError
from wireproof_protos.plumbing.documents import Document
from wireproof_reference.crossplane.objects import dig, group_and_kind, text


class Manifests:
    def __init__(self) -> None:
        self.pairs: list[Pair] = []
        self.refused: list[InputError] = []
        self.problem = ""
        """Why there is no case."""
        options = CompositionOptions(exclude=list(map(glob.escape, submodules())))
        self.excluded = options.exclude or []
        try:
            pairing = Pairing(options)
            self.repository, self.pairs, self.refused = pairing.repository, pairing.pairs, [*pairing.refused.values()]
        except InputError as error:
            self.repository, self.problem = Repository(options), str(error)
        self.functions = of_kind(self.repository.documents, "Function")
        self.called = list(dict.fromkeys(name for pair in self.pairs for name in called_by(pair.composition)))

    def packages(self, kind: str, within: Path = Path()) -> list[Document]:
        """The crossplane.yaml files of that kind."""
        wanted = ("meta.pkg.crossplane.io", kind)
        found = (each for each in self.repository.documents if group_and_kind(each.data) == wanted)
        return [each for each in found if each.path.is_relative_to(within)]

    def in_development(self) -> list[Document]:
        """The Functions that `crossplane render` expects to be running already."""
        runtime = ("metadata", "annotations", "render.crossplane.io/runtime")
        return [each for each in self.functions if text(each.data, *runtime) == "Development"]

    def name_in_pipelines(self, program: Program, *, is_alone: bool) -> str | None:
        """Installing a package puts its organisation before its name."""
        own = [*map(name_of, self.packages("Function", program.folder)), program.name]
        developed = {name_of(each) for each in self.in_development() if each.path.is_relative_to(program.folder)}
        guesses = (
            [name for name in self.called if name in own],
            [name for name in self.called if name.endswith(tuple(filter(None, own)))],
            [name for name in self.called if name in developed and is_alone],
        )
        return next((names[0] for names in guesses if len(names) == 1), None)


def called_by(composition: Document) -> list[str]:
    steps = dig(composition.data, "spec", "pipeline")
    return [text(step, "functionRef", "name") for step in steps] if isinstance(steps, list) else []
