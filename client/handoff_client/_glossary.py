"""The wire's Portuguese names, in English."""

from typing import Any

_KEYS = {
    "aceito": "accepted",
    "automatico": "automatic",
    "cobertas": "covered",
    "criterio": "criterion",
    "emNomeDe": "onBehalfOf",
    "motivo": "reason",
    "origem": "origin",
    "regras": "rules",
    "repositorio": "repository",
    "substitutaId": "replacementId",
}
_CODES = {
    "a_provisionar_local": "to_be_made",
    "agente_ativado": "agent_activated",
    "agente_ja_ativo": "agent_busy",
    "autor_sem_papel": "opener_lacks_role",
    "credencial_de_git_no_projeto": "git_connection",
    "criado": "created",
    "falhou": "failed",
    "ja_oferecido": "already_offered",
    "nao_e_po_para_arquiteto": "no_rule",
    "nao_exigido": "not_needed",
    "nova_oferta": "new_offer",
    "oferta_nao_pendente": "not_pending",
    "regras_sem_historia": "uncovered_rules",
    "repositorio_nao_local": "repository_not_local",
    "sem_regra_de_aceite": "no_rule",
    "sem_regras_de_negocio": "no_business_rules",
    "sessao_encerrada": "session_closed",
    "substituiu_oferta": "replaced",
}


def code(word: Any) -> Any:
    return _CODES.get(word, word) if isinstance(word, str) else word


def record(fields: Any) -> Any:
    """Only for what Handoff wrote. Values that are not codes, such as a note, stay as they are."""
    if not isinstance(fields, dict):
        return fields
    renamed = {_KEYS.get(key, key): value for key, value in fields.items()}
    return {
        key: code(value) if key in ("reason", "repository") else record(value)
        for key, value in renamed.items()
    }
